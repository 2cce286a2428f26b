"""No route reaches past its key."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from foreword.store.tables import metadata
from tests.harness import prompt_text
from tests.operations.routes import OPEN, SECRET, TALK, furnish

RECORDS_OF_READS = ("receipts", "lines", "uses", "sessions")  # what was shown, and the last receipt


def held(service, but=()):
    """Every row of the default tenant."""
    service.engine.uses.flush()
    tables = {
        name: table for name, table in metadata.tables.items() if "tenant" in table.c and name not in but
    }
    with service.engine.db.read() as connection:
        return {
            n: set(connection.execute(select(t).where(t.c.tenant == "default"))) for n, t in tables.items()
        }


def test_every_route_keeps_to_its_key(service):
    calls = furnish(service)
    document = service.http.get("/openapi.json").json()
    routes = {f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods}
    assert routes - OPEN == {call.route for call in calls}, "give each route a call in routes.py"
    stranger, neighbour = service.key("rival"), service.key("default", user="bo")
    reader, owner = (
        service.key("default", read_only=True),
        service.key("default", user="ada", reads=["handbook"]),
    )
    tenant = {"Authorization": service.http.headers.pop("Authorization")}
    namesake = service.key("twin")  # another tenant, which has a user and a session of the same names
    greeting = TALK | {"messages": [{"role": "user", "content": "Hello."}]}
    service.call("POST", "messages", json=greeting, headers=namesake)
    before = held(service)

    for call in calls:
        assert call.send(service.http, {}).status_code == 401, call
        assert call.send(service.http, {"Authorization": "Bearer fw_unknown"}).status_code == 401, call
        check_blind(service, call, stranger)
        check_blind(service, call, namesake)
        if not call.shared:
            check_blind(service, call, neighbour)
        if call.shows is None:
            assert call.send(service.http, reader).status_code == 403, call
    assert held(service) == before

    # The same calls do reach the data with a key that may, so the refusals above mean something.
    for call in calls:
        if call.shows:
            assert call.shows in call.send(service.http, reader).text, call
            assert call.send(service.http, owner).is_success != call.tenant_only, call
    assert held(service, but=(*RECORDS_OF_READS, "memories")).items() <= before.items()
    for call in calls:
        assert (response := call.send(service.http, tenant)).is_success, (call, response.text)
    assert SECRET not in "".join(service.http.get(route.split()[1]).text for route in OPEN)


def check_blind(service, call, key):
    response = call.send(service.http, key)
    assert response.status_code in (200, 204, 403, 404, 409), (call, response.text)
    assert SECRET not in response.text, call
    assert not (call.shows and call.shows in response.text), call
    if any("_" in id for id in call.ids):  # an id that Foreword gave out
        assert response.status_code == 404, call


def test_two_tenants_writing_at_once_under_the_same_ids_never_meet(service):
    keys = {animal: service.key(animal) for animal in ("walrus", "marmot")}

    def post(animal, path, **body):
        return service.call("POST", path, json=TALK | body, headers=keys[animal])

    def converse(animal):
        seen = []
        for turn in range(8):
            message = {"id": f"m{turn}", "role": "user", "content": f"I saw a {animal} on day {turn}."}
            post(animal, "messages", messages=[message])
            seen.append(prompt_text(post(animal, "context")))
        return seen

    with ThreadPoolExecutor() as pool:
        seen = dict(zip(keys, pool.map(converse, keys), strict=True))
    service.settle()

    for animal, other in (("walrus", "marmot"), ("marmot", "walrus")):
        found = [
            hit["text"] for hit in post(animal, "search", query=f"I saw a {other}", min_score=0)["results"]
        ]
        assert {f"I saw a {animal} on day {turn}." for turn in range(8)} <= set(found)
        assert all(animal in text and other not in text for text in [*seen[animal], *found])

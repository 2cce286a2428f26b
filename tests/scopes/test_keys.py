"""A key that is bound to a scope, on every route."""

from unittest import mock

from foreword.errors import EmbeddingFailed
from tests.harness import prompt_text
from tests.operations.routes import ADA, SECRET, furnish
from tests.operations.test_isolation import RECORDS_OF_READS, held
from tests.scopes.conftest import Person

# These show only what has no scope, so every scope's key may read them.
UNSCOPED = ("users", "user", "notes", "graph", "skills", "policy", "retention", "status", "failures")
RECORDS_OF_ITS_OWN_WRITES = ("users", "events", "erasures", "work", "tallies")


def without_skills(response):
    return response.text.replace(f"About {SECRET}.", "")


def test_no_route_shows_or_changes_another_scope(service):
    calls = furnish(service, scope="tank")
    rival, own = (
        service.key("default", scope="pond"),
        service.key("default", scope="tank", reads=("handbook",)),
    )
    before = held(service)

    for call in calls:
        response, route = call.send(service.http, rival), call.route.split("/")[2]
        assert response.status_code in (200, 204, 403, 404, 409), (call, response.text)
        if any("_" in id for id in call.ids):
            assert response.status_code in (403, 404), call
        is_graph = (call.fields or {}).get("name") == "memory_graph"
        if call.shows and not (route in UNSCOPED or call.shared or call.tenant_only or is_graph):
            assert call.shows not in without_skills(response), call
            assert SECRET not in without_skills(response), call
            assert call.shows in without_skills(call.send(service.http, own)), call

    service.call("POST", "erase", json=ADA | {"scope": "pond"}, headers=rival)
    changed = {table for table, rows in held(service).items() if rows != before[table]}
    assert changed <= {*RECORDS_OF_READS, *RECORDS_OF_ITS_OWN_WRITES, "memories"}
    fields = ("key", "text", "status", "version", "scope")
    kept, had = (
        {tuple(getattr(row, name) for name in fields) for row in rows["memories"]}
        for rows in (held(service), before)
    )
    assert kept == had


def test_it_writes_to_its_scope_and_only_reads_what_has_none(shared):
    ada, key = Person(shared), shared.key("default", scope="billing")
    leeds = ada.remember(None, "Lives in Leeds.")["id"]
    ada.remember("shipping", "Always leave parcels with the neighbour.")

    def send(method, path, **body):
        return shared.http.request(method, f"/v1/{path}", json=body or None, headers=key)

    user = {"user_id": ada.name}
    assert send("POST", "memories", **user, text="Pays by card.").json()["scope"] == "billing"
    send("POST", "messages", **user, session_id="s", messages=[{"role": "user", "content": "Hi."}])
    assert shared.get("sessions/s", **user)["scope"] == "billing"
    wide = shared.context(ada.name, "s", scopes=["shipping"])
    assert "neighbour" in prompt_text(wide)
    assert send("GET", f"receipts/{wide['receipt_id']}").status_code == 404
    asked = {"session_id": "s", "name": "memory_search", "input": {"query": "parcels"}}
    assert "neighbour" not in send("POST", "tools", **user, **asked).text
    own = send("POST", "context", **user, session_id="s")
    prompt, explained = own.text, send("GET", f"inspector/receipts/{own.json()['receipt_id']}")
    assert (explained.status_code, "neighbour" in explained.text) == (200, False)
    assert ("Leeds" in prompt, "card" in prompt, "neighbour" in prompt) == (True, True, False)
    assert send("GET", f"memories/{leeds}").status_code == 200
    for refused in (
        send("POST", "memories", **user, text="Elsewhere.", scope="shipping"),
        send("POST", "search", **user, query="parcels", scopes=["shipping"]),
        send("POST", "erase", **user),
        send("POST", "erase", **user, scope="shipping"),
        send("POST", "feedback", verdict="wrong", memory_id=leeds),
        send("POST", "import", records=[user | {"type": "refusal", "digest": "0" * 32}]),
        send("POST", f"memories/{leeds}/undo"),
        send("PATCH", f"memories/{leeds}", text="Lives in York."),
        send("DELETE", f"memories/{leeds}"),
    ):
        assert refused.status_code == 403, refused.request.url


def test_what_it_writes_to_a_granted_collection_has_no_scope(shared):
    key, rule = shared.key("default", scope="billing", writes=("rules",)), {"collection": "rules"}
    written = shared.call("POST", "memories", json=rule | {"text": "Refunds take a week."}, headers=key)
    assert written["scope"] is None
    shared.call("PATCH", f"memories/{written['id']}", json={"text": "Refunds take a day."}, headers=key)
    assert "take a day" in Person(shared).prompt("shipping", collections=["rules"])
    assert shared.http.post("/v1/memories", json=rule | {"text": "No.", "scope": "a"}).status_code == 422


def test_a_failure_names_no_session_or_collection_beyond_its_reach(sqlite_service):
    service = sqlite_service
    with mock.patch.object(service.engine.index, "upsert", side_effect=EmbeddingFailed("the model is gone")):
        for scope in ("own", "other"):
            service.say("Hello.", role="assistant", session=scope, scope=scope)
        service.post("memories", collection="prices", text="Two pounds.", slot="tea")
        service.settle(failed=3)
    listed = service.call("GET", "failures", headers=service.key("default", scope="own"))["results"]
    assert [name for each in listed for name in (*each["session_ids"], each["collection"]) if name] == ["own"]

import json
from datetime import timedelta

from sqlalchemy import select

from foreword.graph.edges import add_edge
from foreword.store.memories import Change
from foreword.store.tables import messages
from foreword.store.users import Access, find_user


def edge(source, type, target):
    return {"source": source, "type": type, "target": target}


def walk(service, **query):
    return [
        (e["source"], e["type"], e["target"]) for e in service.get("graph", user_id="ada", **query)["edges"]
    ]


def conclude(service, message_id, *triple):
    """What accepting a proposed edge does."""
    with service.engine.db.write() as connection:
        key = connection.scalar(select(messages.c.key).where(messages.c.name == message_id))
        user = find_user(connection, Access(), "ada", lock=True)
        add_edge(Change(connection, user, service.now(), "review"), *triple, key)


CHAIN = [("Mira", "leads", "Atlas"), ("Atlas", "runs on", "Kiln"), ("Ops", "owns", "Kiln")]


def test_a_walk_goes_both_ways_nearest_first_and_ends_on_a_cycle(service):
    service.post("graph", user_id="ada", edges=[edge(*triple) for triple in CHAIN])
    service.post("graph", user_id="bob", edges=[edge("Mira", "leads", "Zephyr")])
    assert walk(service, entity=" mira ", hops=1) == CHAIN[:1]
    assert walk(service, entity="Mira", hops=3) == CHAIN
    service.post("graph", user_id="ada", edges=[edge("Ops", "pages", "Mira")])
    assert len(walk(service, entity="Mira", hops=4)) == 4
    assert service.http.get("/v1/graph?user_id=ada&entity=Zephyr").status_code == 404


def test_a_limit_cuts_off_the_farthest_edges_and_says_so(service):
    spokes = [edge("Atlas", "has", f"part {n}") for n in range(20)]
    service.post("graph", user_id="ada", edges=[edge(*CHAIN[0]), *spokes])
    found = service.get("graph", user_id="ada", entity="Mira", limit=5)
    assert found["truncated"] and len(found["edges"]) == 5 and found["edges"][0]["source"] == "Mira"
    assert not service.get("graph", user_id="ada", entity="Mira", limit=21)["truncated"]


def test_writing_again_stores_nothing_twice_and_keeps_details(service):
    entities = [{"name": "Mira", "type": "person", "description": "Lead"}]
    first = service.post("graph", user_id="ada", entities=entities, edges=[edge(*CHAIN[0])])
    again = {"entities": [{"name": "MIRA"}], "edges": [edge("mira", "Leads", "atlas")]}
    assert service.post("graph", user_id="ada", **again) == first
    start = service.get("graph", user_id="ada", entity="Mira")["entities"][0]
    assert start == {"id": first["entities"][0], **entities[0]}


def test_only_the_owner_deletes_and_an_entity_takes_its_edges(service):
    ids = service.post("graph", user_id="ada", entities=[{"name": "Mira"}], edges=[edge(*t) for t in CHAIN])
    for path in (f"entities/{ids['entities'][0]}", f"edges/{ids['edges'][2]}"):
        for key in (service.key("rival"), service.key("default", "bob")):
            assert service.http.delete(f"/v1/graph/{path}", headers=key).status_code == 404
        service.call("DELETE", f"graph/{path}")
    assert walk(service) == [CHAIN[1]]


def test_an_edge_is_out_of_reads_once_its_message_expires_unless_it_is_curated(start):
    service = start(workers=False)  # so that no job deletes it
    [said] = service.say("Mira leads Atlas, and Atlas runs on Kiln.")
    for triple in CHAIN[:2]:
        conclude(service, said, *triple)
    service.post("graph", user_id="ada", edges=[edge(*CHAIN[1])])
    conclude(service, said, *CHAIN[1])
    service.call("PUT", "retention", json={"max_age_days": 30})
    assert walk(service, entity="Kiln") == [CHAIN[1], CHAIN[0]]
    service.ahead = timedelta(days=31)
    assert walk(service, entity="Kiln") == [CHAIN[1]]
    assert {entity["name"] for entity in service.get("graph", user_id="ada")["entities"]} == {"Atlas", "Kiln"}


def test_erasing_a_message_reaches_its_edge_and_the_tool_result_that_quoted_it(service):
    [said] = service.say("Mira leads Atlas.")
    conclude(service, said, *CHAIN[0])
    result = service.post("tools", user_id="ada", name="memory_graph", input={"entity": "Mira"})["content"]
    service.say([{"type": "tool_result", "tool_use_id": "t1", "content": result}], session="s2")
    assert "Atlas" in json.dumps(service.get("sessions/s2", user_id="ada"))
    service.post("erase", user_id="ada", session_id="s1", message_id=said)
    assert service.get("graph", user_id="ada")["entities"] == []
    assert "Atlas" not in json.dumps(service.get("sessions/s2", user_id="ada"))


def test_a_file_is_imported_whole_or_not_at_all_and_show_can_be_imported(sqlite_service, foreword, tmp_path):
    file = tmp_path / "team.jsonl"
    lines = [json.dumps(value) for value in ({"name": "Mira", "type": "person"}, *(edge(*t) for t in CHAIN))]
    file.write_text("\n".join([*lines, '{"source": "Mira", "type": "knows"}']))
    refused = foreword("graph", "import", file)
    assert "line 5: target: Field required" in refused.error
    assert walk(sqlite_service) == []

    file.write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert foreword("graph", "import", file).status == 0
    file.write_text(foreword("graph", "show", "--json").out)
    assert foreword("graph", "import", file, user="bob").status == 0
    copied = sqlite_service.get("graph", user_id="bob", entity="Mira", hops=3)
    assert len(copied["edges"]) == 3 and copied["entities"][0]["type"] == "person"

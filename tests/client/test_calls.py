import json
import re

import httpx2
import pytest

from foreword.errors import Conflict, NotFound


def test_the_typed_methods_reach_every_route(client, sqlite_service, monkeypatch):
    document = sqlite_service.http.get("/openapi.json").json()
    sent, send = [], httpx2.Client.send

    def note(http, request, **options):
        sent.append(f"{request.method} {request.url.path}")
        return send(http, request, **options)

    monkeypatch.setattr(httpx2.Client, "send", note)
    for use in (converse, correct, curate, share, administer, move):
        use(client)
    routes = [f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods]
    routes = [route for route in routes if "/v1/inspector/" not in route]  # only the page reads those
    patterns = {route: re.compile(re.sub(r"\{\w+\}", "[^/]+", route)) for route in routes if "/v1/" in route}
    assert [route for route, pattern in patterns.items() if not any(map(pattern.fullmatch, sent))] == []


def converse(client):
    chat = client.session("ada", "s1")
    [first] = client.add_messages("ada", "s1", "The hives are full.")["ids"]
    earlier = chat.context().receipt_id
    chat.add("Good.", role="assistant")
    chat.add("Thanks.")
    assert client.compare_receipts(earlier, chat.context().receipt_id)["extends"]
    assert len(client.list_receipts("ada", "s1", limit=1)["results"]) == 1
    assert client.get_receipt(earlier)["session_id"] == "s1"
    assert chat.rewind(first)["messages"] == 2
    assert client.search("ada", "hives", limit=1)["results"][0]["sources"][0]["message_id"] == first
    assert "hives" in client.run_tool("ada", "memory_search", {"query": "hives"})["content"]
    assert client.list_users()["results"][0]["user_id"] == "ada"
    assert client.get_user("ada")["sessions"] == 1
    assert client.list_sessions("ada")["results"][0]["session_id"] == "s1"
    assert len(client.get_session("ada", "s1")["turns"]) == 1


def correct(client):
    old = client.add_memory("ada", "Lisbon", slot="home_city")["id"]
    client.add_memory("ada", "Porto", slot="home_city")
    assert len(client.get_history(old)["versions"]) == 2
    with pytest.raises(NotFound, match="not linked"):
        client.cut_link(old, old)
    assert client.undo(old)["text"] == client.get_memory(old)["text"] == "Lisbon"
    assert client.list_scopes("ada")["results"] == []
    assert client.get_profile("ada")["slots"] == {"home_city": "Lisbon"}
    assert client.edit_memory(old, metadata={"checked": True})["metadata"] == {"checked": True}
    assert client.feedback("helpful", memory_id=old)["memories"] == [old]
    client.delete_memory(old)
    assert client.list_memories("ada", slot="home_city")["results"] == []
    client.reject(client.propose("ada", "Sings bass.")["id"])
    assert client.accept(client.propose("ada", "Rows.")["id"], "Sculls.")["memory"]["text"] == "Sculls."
    assert client.list_review("ada")["results"] == []


def curate(client):
    client.put_notes("ada", "Ask about honey.", version=client.get_notes("ada")["version"])
    with pytest.raises(Conflict):
        client.put_notes("ada", "Stale.", version=0)
    link = {"source": "Ada", "type": "owns", "target": "Hive"}
    added = client.add_to_graph("ada", entities=[{"name": "Hive"}], edges=[link])
    assert client.get_graph("ada", "Ada", hops=1)["edges"][0]["target"] == "Hive"
    client.delete_edge(added["edges"][0])
    client.delete_entity(added["entities"][0])
    client.add_skill({"SKILL.md": b"---\nname: honey\ndescription: How to jar honey.\n---\nWarm it.\n"})
    client.enable_skill("honey", user_id="ada")
    assert client.list_skills("ada")["results"][0]["enabled"]


def share(client):
    assert client.put_document("hours.txt", b"We open at nine.", collection="shop")["added"] == 1
    assert client.list_documents(collection="shop")["results"][0]["name"] == "hours.txt"
    client.delete_document("hours.txt", collection="shop")
    client.add_memory(None, "We shut at five.", collection="shop")
    assert [entry["name"] for entry in client.list_collections()["results"]] == ["shop"]
    assert client.erase_collection("shop")["memories"] == 1


def administer(client):
    assert client.change_policy(budget_tokens=900) == client.get_policy()
    client.set_retention("ada", recent_days=9)
    assert client.get_retention("ada")["recent_days"] == 9
    assert client.run_job("expire", dry_run=True)["dry_run"]
    assert client.run_job("reindex")["job"] == "reindex"
    assert client.wait()["pending"] == 0
    assert client.list_failures()["results"] == []
    assert client.retry_failures() == {"retried": 0}


def move(client):
    assert json.loads(list(client.export("ada"))[-1])["type"] == "end"
    client.import_records(
        [
            {
                "type": "new_message",
                "id": "m1",
                "user_id": "bo",
                "session_id": "s1",
                "role": "user",
                "content": "Hello.",
            }
        ]
    )
    assert client.erase("bo")["messages"] == 1

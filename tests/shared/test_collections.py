"""What a collection puts into its users' prompts, and who may reach it."""

import json
from datetime import timedelta
from unittest import mock

import pytest

from foreword.prompt import context as assembling
from tests.harness import chatter, extends, prompt_text
from tests.prompt.formats import accepted
from tests.shared.files import HANDBOOK

SHARED = {"collection": "handbook"}
NAMED = {"collections": ["handbook"]}
RULE = "Never promise a delivery date."
NORWAY = "How long do orders to Norway take?"


def stock(service):
    service.call("PUT", "documents", json=SHARED | {"name": "policies.md", "text": HANDBOOK})
    rule = service.post("memories", **SHARED, text=RULE)
    service.settle()
    return rule["id"]


def look_up(service, user):
    """Has the model search for the carrier, and stores the result as an agent's loop does."""
    call = {"name": "memory_search", "input": {"query": "orders to Norway"}}
    found = service.post("tools", user_id=user, session_id="s1", **call)["content"]
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", **call}]}
    service.say(use, [{"type": "tool_result", "tool_use_id": "t1", "content": found}], user=user)
    return found


def test_one_recall_covers_the_user_and_the_collection_and_says_where_from(service):
    stock(service)
    service.say("My last order to Norway was late.", session="old")
    service.settle()
    alone, results = (service.search(NORWAY, **named) for named in ({}, NAMED))
    places = [(r["collection"], r["document"], r["section"], r["role"], r["kind"]) for r in results]
    assert ("handbook", "policies.md", "Shipping", "document", "episodic") in places[:2]
    assert [r for r in results if not r["collection"]] == alone, "the user's own scores are untouched"
    text = service.ask(NORWAY, "s1", **NAMED)["request"]["messages"][0]["content"][-2]["text"]
    assert 'document from "policies.md" at "Shipping" in "handbook"> Orders to Norway' in text
    assert "Fjord" not in prompt_text(service.ask(NORWAY, "s2"))
    assert service.search(NORWAY, user="newcomer", **NAMED)[0]["section"] == "Shipping"
    assert service.context(collections=["handbok"])["unknown_collections"] == ["handbok"]

    around = {
        "name": "memory_read_around",
        "input": {"memory_id": service.search("Unopened goods", **NAMED)[0]["id"], "turns": 1},
    }
    read = service.post("tools", user_id="ada", **around, **NAMED)["content"]
    assert read.index("photograph") < read.index("30 days") < read.index("Fjord")
    assert service.post("tools", user_id="ada", **around)["is_error"]


def test_its_pinned_block_is_the_same_for_all_users_and_keeps_to_the_limits(sqlite_service):
    service, asked = sqlite_service, NAMED | {"system": "You run a help desk."}
    stock(service)
    for user, note in (("ada", "Lives in Bergen."), ("bo", "Collects stamps.")):
        service.remember(note, user=user)
    ada, bo = (service.ask("Hello.", "s1", user, **asked) for user in ("ada", "bo"))
    (shared, own, *_), (same, other, *_) = (each["request"]["messages"][0]["content"] for each in (ada, bo))
    assert shared == same and RULE in shared["text"] and "Bergen" in own["text"] and "stamps" in other["text"]
    assert shared["cache_control"]["ttl"] == own["cache_control"]["ttl"] == "1h"

    service.say(*chatter(25, 40, start=1))  # far enough back to need a bridge
    later = service.ask("And now?", "s1", **asked)
    assert extends(later, ada) and prompt_text(later).count("cache_control") == 4
    assert later["request"]["messages"][0]["content"][0] == shared
    accepted("anthropic", later["request"])
    assert not service.get(f"receipts/{later['receipt_id']}")["redacted"]

    for number in range(40):
        service.post(
            "memories", **SHARED, text=f"Desk {number} is shut on day {number}.", slot=f"desk{number}"
        )
    service.settle()
    small = service.ask(NORWAY, "s2", budget_tokens=600, **asked)
    assert (
        small["tokens"]["memory"] <= 600 and "Bergen" in prompt_text(small) and "Desk" in prompt_text(small)
    )
    dropped = service.context()
    assert "collections" in dropped["rebuilt"] and RULE not in prompt_text(dropped)


@pytest.mark.parametrize("how", ["replace", "delete", "erase"])
def test_what_leaves_a_collection_leaves_every_user(service, how):
    stock(service)
    receipts = {user: service.ask(NORWAY, "s1", user, **NAMED)["receipt_id"] for user in ("ada", "bo")}
    assert all("Fjord" in look_up(service, user) for user in receipts)
    document = SHARED | {"name": "policies.md"}
    if how == "replace":
        service.call("PUT", "documents", json=document | {"text": HANDBOOK.replace("Fjord", "Polar")})
    elif how == "delete":
        service.call("DELETE", "documents", params=document)
    else:
        assert service.call("DELETE", "collections/handbook")["memories"] == 4
    for user, receipt in receipts.items():
        after = prompt_text(service.context(user, **NAMED))
        assert "Fjord" not in after and ("Polar" in after) == (how == "replace")
        assert service.get(f"receipts/{receipt}")["redacted"]
    assert not service.stores("Fjord")


def test_an_edit_and_an_expiry_reach_the_next_prompt(service):
    rule = stock(service)
    service.post(
        "memories",
        **SHARED,
        text="Norway is on strike.",
        expires_at=(service.now() + timedelta(1)).isoformat(),
    )
    assert "strike" in prompt_text(service.ask(NORWAY, "s1", **NAMED)) and "strike" in look_up(service, "ada")
    service.call("PATCH", f"memories/{rule}", json={"text": "Always give a delivery date."})
    after = prompt_text(service.context(**NAMED))
    assert RULE not in after and "Always give" in after
    service.advance(days=2)
    assert "strike" not in prompt_text(service.context(**NAMED))
    service.run("expire")
    assert not service.stores("on strike")


@pytest.mark.parametrize("lost_races", [1, 2])
def test_a_delete_wins_a_race_with_a_context(service, lost_races):
    ids = [
        service.post("memories", **SHARED, text=f"Code word {word}.", slot=word)["id"]
        for word in ("ibex", "okapi")
    ]
    service.say("What are the code words?")
    doomed, plan = ids[:lost_races], assembling.plan

    def overtaken(*arguments):
        planned = plan(*arguments)
        if doomed:
            service.call("DELETE", f"memories/{doomed.pop(0)}")
        return planned

    with mock.patch.object(assembling, "plan", overtaken):
        text = prompt_text(service.context(**NAMED))
    assert "ibex" not in text and ("okapi" in text) == (lost_races == 1)
    assert not service.stores("ibex")


def test_users_and_their_retention_leave_a_collection_alone(service):
    stock(service)
    receipts = [service.ask(NORWAY, "s1", user, **NAMED)["receipt_id"] for user in ("ada", "bo")]
    service.post("feedback", verdict="helpful", receipt_id=receipts[0])
    assert [user["user_id"] for user in service.get("users")["results"]] == ["bo", "ada"]
    for name in ("ada", "handbook", "/" * 248 + "handbook"):
        service.post("erase", user_id=name)
    assert not service.get(f"receipts/{receipts[1]}")["redacted"], "the lines that both were shown remain"
    service.call("PUT", "retention", json={"max_age_days": 1, "recent_days": 1})
    service.advance(days=90)
    service.run("expire")
    service.run("consolidate")
    text = prompt_text(service.ask(NORWAY, "s1", "cy", **NAMED))
    assert RULE in text and "Fjord" in text
    assert {memory["tier"] for memory in service.get("memories", **SHARED)["results"]} == {"recent"}


def test_a_narrow_key_reaches_what_it_is_granted_and_users_share_only_through_review(service):
    rule = stock(service)
    plain, reader = (service.key("default", "ada", reads=reads) for reads in ([], ["handbook"]))
    writer, elsewhere = (service.key("default", writes=[name]) for name in ("handbook", "prices"))
    receipt = service.ask(NORWAY, "s1", **NAMED)["receipt_id"]
    talk = {"user_id": "ada", "session_id": "s1"}

    def statuses(method, path, body):
        keys = (plain, elsewhere, reader, writer)
        return [
            service.http.request(method, f"/v1/{path}", json=body, headers=key).status_code for key in keys
        ]

    tool = talk | {"name": "memory_search", "input": {"query": "Norway"}}
    for path, method, body in (("tools", "POST", tool), (f"receipts/{receipt}", "GET", None)):
        seen = [json.dumps(service.call(method, path, json=body, headers=key)) for key in (plain, reader)]
        assert ["Fjord" in text for text in seen] == [False, True]
    for path, body in (("context", talk), ("search", talk | {"query": "Norway"}), ("tools", tool)):
        assert statuses("POST", path, body | NAMED) == [403, 403, 200, 200]
    assert statuses("POST", "memories", SHARED | {"text": "Ship on Mondays."}) == [403, 403, 403, 200]
    assert statuses("PUT", "documents", SHARED | {"name": "a", "text": "b"}) == [403, 403, 403, 200]
    assert statuses("DELETE", f"memories/{rule}", None) == [404, 404, 403, 204]

    tip = {"user_id": "ada", "text": "Ring twice at the Tromsø depot."}
    proposal = service.call("POST", "review", json=tip | SHARED, headers=reader)
    service.say("My own secret word is quokka.")
    service.settle()
    assert "Tromsø" not in prompt_text(service.ask("Any word on the depot?", "s1", "bo", **NAMED))
    assert statuses("POST", f"review/{proposal['id']}/accept", None) == [403, 403, 403, 200]
    text = prompt_text(service.ask("Any secret word on the depot?", "s2", "bo", **NAMED))
    assert "Tromsø" in text and "quokka" not in text
    assert statuses("DELETE", "collections/handbook", None) == [403, 403, 403, 200]


def test_a_name_that_no_collection_can_have_is_explained_in_words(sqlite_service):
    http = sqlite_service.http
    for refused in (
        http.post("/v1/memories", json={"collection": "a/b", "text": RULE}),
        http.get("/v1/documents", params={"collection": "a/b"}),
        http.delete("/v1/collections/a%2Fb"),
    ):
        assert refused.status_code == 422 and "letters, digits" in refused.json()["detail"]

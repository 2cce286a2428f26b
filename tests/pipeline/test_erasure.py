import json
import random

import pytest
from sqlalchemy import event

from foreword.prompt import context as assembly
from tests.harness import chatter, prompt_text, sqlite_only, using
from tests.pipeline.test_compression import observed, summarising
from tests.services import eventually
from tests.standins import replies


def test_an_erased_user_is_gone_at_once_and_after_the_queued_work(start):
    service = start(workers=False)
    memory = service.remember("The alarm word is pomegranate")
    receipt = service.ask("What is the alarm word?", "s1")["receipt_id"]
    service.say("I still use pomegranate as the alarm word.")
    service.say("I keep bees.", user="bo")
    assert service.post("erase", user_id="ada") == {"messages": 2, "memories": 3, "sessions": 1}
    for after_work in (False, True):
        if after_work:
            service.start_workers()
            service.settle()
        assert service.search("alarm word") == []
        assert (
            "pomegranate"
            not in prompt_text(service.context()) + service.http.get("/v1/export?user_id=ada").text
        )
        for path in (f"memories/{memory['id']}/history", f"receipts/{receipt}"):
            assert service.http.get(f"/v1/{path}").status_code == 404
    assert not service.stores("pomegranate")
    assert service.engine.index.count() == 2  # Bo's statement and its passage


def test_erasing_a_message_leaves_the_rest_of_its_summary(service):
    first, *_ = service.say(
        "The shed is painted vermilion.", "The allotment has four beds.", *chatter(23, start=1)
    )
    service.settle()
    before = service.context()
    assert "vermilion" in service.get("sessions/s1", user_id="ada")["summary"]
    elsewhere = service.ask("What colour is the shed?", "s2")
    service.post("erase", user_id="ada", session_id="s1", message_id=first)
    assert "vermilion" not in prompt_text(service.context()) + prompt_text(service.context(session="s2"))
    assert "four beds" in prompt_text(service.context())
    assert all(service.get(f"receipts/{c['receipt_id']}")["redacted"] for c in (before, elsewhere))
    service.say({"id": first, "content": "The shed is painted vermilion."})  # a late retry
    assert not service.stores("vermilion")


def test_a_summary_that_was_being_written_brings_nothing_back(start, claude):
    hanging = replies.hang(observed(("The shed is painted vermilion.", [0])))
    claude.respond = summarising(lambda turns: hanging)
    service = start(**using(claude))
    first, *_ = service.say("The shed is painted vermilion.", *chatter(24, start=1))
    eventually(lambda: any("max_characters" in str(r["messages"]) for r in claude.requests), "the compressor")
    service.post("erase", user_id="ada", session_id="s1", message_id=first)
    hanging.release()
    assert not service.stores("vermilion")


def test_erasing_a_session_keeps_what_other_sessions_also_said(service):
    service.say("I keep bees.", "My hive is called Zephyrine.", session="s1")
    service.say("I keep bees.", session="s2")
    service.settle()
    service.post("erase", user_id="ada", session_id="s1")
    assert [session["session_id"] for session in service.get("sessions")["results"]] == ["s2"]
    assert {source["session_id"] for source in service.search("bees")[0]["sources"]} == {"s2"}
    assert not service.stores("Zephyrine")


def test_deleting_a_passage_takes_its_words_from_the_transcript(service):
    service.say("Is the quince ripe?\n\n" + "What about the weather, the wind and the rain? " * 60)
    [passage] = [memory for memory in service.memories() if "quince" in memory["text"]]
    service.call("DELETE", f"memories/{passage['id']}")
    assert "the wind" in json.dumps(service.get("sessions/s1", user_id="ada"))
    assert not service.stores("quince")


def test_no_byte_survives_in_pages_that_were_split_and_merged(sqlite_service):
    service, rng = sqlite_service, random.Random(5)
    for _ in range(12):
        for user in ("ada", "bo", "cy"):
            word = "xylographer" if user == "ada" else "carpenter"
            turns = [f"Is the {word} in? " + "and on " * rng.randrange(40) for _ in range(25)]
            service.say(*turns, user=user, session=f"s{rng.randrange(4)}")
    service.settle()
    service.post("erase", user_id="bo")
    service.post("erase", user_id="ada", session_id="s1")
    service.post("erase", user_id="ada")
    assert not service.stores("xylographer")
    assert service.stores("carpenter")


WEATHER = "What about the weather, the wind and the rain? " * 40


@pytest.mark.parametrize(
    ("role", "block"),
    [
        ("user", {"type": "document", "source": {"type": "text", "data": "The quince is ripe."}}),
        ("assistant", {"type": "tool_use", "id": "a", "name": "jot", "input": {"note": "a ripe quince"}}),
        ("user", {"type": "text", "text": "Is the quince ripe? I keep bees. Are they out?"}),
    ],
    ids=["a document", "a tool call", "text that a deleted fact was cut from"],
)
def test_deleting_a_passage_reaches_words_that_cannot_be_cut_cleanly(sqlite_service, role, block):
    service = sqlite_service
    service.say({"role": role, "content": [block, {"type": "text", "text": WEATHER}]})
    service.settle()
    for fact in service.memories(kind="semantic"):
        service.call("DELETE", f"memories/{fact['id']}")
    [passage] = [memory for memory in service.memories() if "quince" in memory["text"]]
    service.call("DELETE", f"memories/{passage['id']}")
    assert "the wind" in prompt_text(service.context())
    assert not service.stores("quince")


def test_a_context_survives_the_erasure_of_its_empty_session(service, monkeypatch):
    finish = assembly.finish

    def erase_first(draft):
        monkeypatch.setattr(assembly, "finish", finish)
        service.post("erase", user_id="ada", session_id="new")
        return finish(draft)

    service.say("Hello?")
    monkeypatch.setattr(assembly, "finish", erase_first)
    receipt = service.context(session="new")["receipt_id"]
    assert service.get(f"receipts/{receipt}")["session_id"] == "new"


@sqlite_only
def test_erasing_a_session_reads_the_stored_search_results_a_fixed_number_of_times(start):
    service, scans = start(workers=False), []

    @event.listens_for(service.engine.db.pool, "before_cursor_execute")
    def count(connection, cursor, statement, *_):
        scans.extend(["quotes_memory IS NOT NULL"] if "quotes_memory IS NOT NULL" in statement else [])

    def erase(user, things):
        # Statements that stay and statements that go are each dealt with once, so every user has both.
        # A repeat joins its statement for certain only if nothing was said in between.
        for number, thing in enumerate(things):
            for session in ("s1", "s2") if number % 2 else ("s1",):
                service.say(f"I own {number + 2} {thing}.", user=user, session=session)
                service.work_here()
        scans.clear()
        service.post("erase", user_id=user, session_id="s1")
        assert len(service.memories(user, kind="semantic", status="any")) == len(things) // 2
        return len(scans)

    things = ["kayaks", "violins", "goats", "telescopes", "bicycles", "looms", "kilns", "tents"]
    assert 0 < erase("bo", things) == erase("ada", things[:2])

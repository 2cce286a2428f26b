import json

from tests.harness import sqlite_only, using
from tests.standins import replies

NOTES = ["The kiln fires on Thursdays", "The kiln shelf is cracked", "The van needs new tyres"]


def prefers_the_van(request):
    listed = json.loads(request["messages"][0]["content"])["memories"]
    scores = [{"number": m["number"], "usefulness": 90 if "van" in m["text"] else 5} for m in listed]
    return replies.as_json({"verdicts": scores})


def stocked(start, claude, **settings):
    service = start(**using(claude, llm="none", reranker="claude", **settings))
    for note in NOTES:
        service.remember(note)
    service.settle()
    return service


def test_verdicts_reorder_and_are_replayed(start, claude):
    service = stocked(start, claude, rerank_seconds=30)
    claude.respond = prefers_the_van
    for _ in range(2):
        best = service.search("When does the kiln fire?")[0]
        assert (best["text"], best["score"]) == (NOTES[2], 0.9)
    assert len(claude.requests) == service.metric("foreword_claude_calls_total", purpose="rerank") == 1
    assert service.metric("foreword_claude_dollars_total", purpose="rerank") > 0


@sqlite_only
def test_past_the_deadline_the_local_order_stands(start, claude):
    service = stocked(start, claude, rerank_seconds=0.2)
    before = service.metric("foreword_fallbacks_total", part="reranker")
    claude.script(replies.hang())
    assert service.search("When does the kiln fire?")[0]["text"] == NOTES[0]
    assert service.metric("foreword_fallbacks_total", part="reranker") == before + 1


@sqlite_only
def test_a_key_alone_sends_nothing_out(start, claude):
    service = start(**using(claude, llm="none"))
    service.say("I live in Leeds.")
    service.settle()
    assert service.search("Where do I live?")
    assert claude.requests == []

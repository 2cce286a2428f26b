import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from foreword.errors import Conflict, Invalid, NotFound
from tests.harness import KEY
from tests.standins import replies
from tests.standins.anthropic import API_KEY

MODEL = "claude-sonnet-5-5"
EXAMPLE = Path(__file__).parents[2] / "examples" / "agent.py"


def turns(client, session="s1"):
    return [(turn["role"], turn["content"]) for turn in client.get_session("ada", session)["turns"]]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_reply_keeps_its_blocks_exactly_and_counts_once(client, claude, sqlite_service, streamed):
    client.add_memory("ada", "Ada keeps bees on the roof.")
    chat = client.session(user_id="ada", session_id="s1")
    chat.add("Hello.")
    scripted = replies.tool_calls(("memory_search", {"query": "bees"}), saying="Let me look.")
    scripted = replies.with_thinking(scripted, "I should search.")
    claude.script(scripted)
    asked = {"model": MODEL, "max_tokens": 100, **chat.context(memory_tools=True).request}
    if streamed:
        with claude.client().messages.stream(**asked) as stream:
            reply = stream.get_final_message()
    else:
        reply = claude.client().messages.create(**asked)

    before = sqlite_service.metric("foreword_prompt_tokens_total")
    assert chat.add(reply) == {"ids": [reply.id], "stored": 1, "duplicates": 0}
    assert chat.add(reply)["duplicates"] == 1
    counted = sqlite_service.metric("foreword_prompt_tokens_total") - before
    assert counted == reply.usage.input_tokens + reply.usage.cache_creation_input_tokens > 0
    assert turns(client)[1] == ("assistant", scripted.content(claude.requests[0]))

    assert [chat.handles(block) for block in reply.content] == [False, False, True]
    result = chat.answer(reply.content[-1])
    assert "on the roof" in result["content"]
    chat.add([result])
    claude.client().messages.create(model=MODEL, max_tokens=100, **chat.context(memory_tools=True).request)
    assert claude.requests[-1]["messages"][1]["content"][0]["type"] == "thinking"


def test_add_takes_text_dicts_blocks_and_lists(client, claude):
    reply = claude.client().messages.create(
        model=MODEL, max_tokens=9, messages=[{"role": "user", "content": "Hi"}]
    )
    chat, text = client.session("ada", "s1"), {"type": "text", "text": "ok"}
    pair = [{"role": "user", "content": "Three."}, {"role": "assistant", "content": "Four."}]
    chat.add("One.")
    chat.add("Two.", role="assistant")
    chat.add(pair)
    chat.add(text)
    chat.add(reply.content)
    chat.add({"role": "assistant", "content": reply.content})
    chat.add(reply.to_dict())
    spoken = [("user", "One."), ("assistant", "Two."), ("user", "Three."), ("assistant", "Four.")]
    assert turns(client) == [*spoken, ("user", [text]), *[("assistant", [text])] * 3]
    assert "id" not in pair[0]


def test_bad_turns_are_refused_with_their_cause(client):
    chat = client.session("ada", "s1")
    for turn, cause in [
        (42, "type int"),
        (["text"], "type str"),
        ([], "messages"),
        ({"content": "Who said it?"}, "role"),
        ({"role": "narrator", "content": "Hm."}, "role"),
        ({"role": "user", "content": {1, 2}}, "type set"),
        ({"role": "user", "content": "Hm.", "at": datetime.fromisoformat("2024-01-01")}, "timezone"),
        ("\ud800", "surrogate"),
    ]:
        with pytest.raises(Invalid, match=cause):
            chat.add(turn)
    with pytest.raises(Invalid, match="handles"):
        chat.answer({"type": "tool_use", "id": "t", "name": "weather", "input": {}})
    with pytest.raises(NotFound):
        turns(client)
    chat.add({"id": "m1", "role": "user", "content": "One."})
    with pytest.raises(Conflict):
        chat.add({"id": "m1", "role": "user", "content": "Other."})


def test_a_rewind_forgets_what_came_after(client):
    chat = client.session("ada", "s1")
    [kept] = chat.add("I keep bees.")["ids"]
    chat.add("And an alpaca?", role="assistant")
    assert chat.rewind(kept)["messages"] == 1
    assert {found["text"] for found in chat.search("bees alpaca", kinds=["episodic"])["results"]} == {
        "I keep bees."
    }
    context = chat.context(system="Be brief.")
    assert client.get_receipt(context.receipt_id)["request"] == context.request
    assert context.tokens["history"] > 0


def test_any_id_reaches_its_own_session(client):
    for session in ["..", ".", "a/b", "a/../b", "?x=1#y", "%2F", " ", "旅行"]:
        client.session("ada", session).add(f"In {session}")
        assert turns(client, session) == [("user", f"In {session}")]


def test_the_example_agent_uses_tools_and_its_cache_hits_show_in_metrics(sqlite_service, claude):
    sqlite_service.remember("Ada keeps bees on the roof.")
    claude.script(
        replies.with_thinking(replies.tool_calls(("memory_search", {"query": "bees"}), ("clock", {}))),
        replies.text("They are on the roof."),
        replies.text("Goodbye."),
    )
    before = sqlite_service.metric("foreword_prompt_tokens_total", cache="read")
    reach = {"FOREWORD_URL": sqlite_service.url, "FOREWORD_API_KEY": KEY}
    reach |= {"ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": API_KEY}
    said = "Tell me where they are. " * 80 + "\n\nThanks.\n"
    ran = subprocess.run(
        [sys.executable, EXAMPLE], input=said, env=os.environ | reach, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.strip() == "They are on the roof.\nGoodbye."
    assert not claude.refusals
    found, time = claude.requests[1]["messages"][-1]["content"]
    assert "Ada keeps bees" in str(found["content"])
    assert datetime.fromisoformat(time["content"]).tzinfo
    assert sqlite_service.metric("foreword_prompt_tokens_total", cache="read") - before > 2 * 512

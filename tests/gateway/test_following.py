"""A session follows the history that its client resends, with a session header or without."""

import json
from copy import deepcopy

import pytest

from tests.gateway.clients import CLIENTS
from tests.standins import replies
from tests.standins.replies import text

every_protocol = pytest.mark.parametrize("protocol", CLIENTS)
each_database = pytest.mark.parametrize("shared", ["sqlite", "postgresql"], indirect=True)
named_or_not = pytest.mark.parametrize("session", ["s1", None])
CALLS = replies.tool_calls(
    ("tide", {"port": "Brest", "day": 2.0}), ("tide", {"port": "Vigo"}), saying="A look."
)


@pytest.fixture
def protocol():
    return "openai-chat"


def talk(client, *numbers):
    for number in numbers:
        client.say(f"question {number}", text(f"answer {number}"))
    return client


def exchanges(*numbers):
    return [f"{kind} {number}" for number in numbers for kind in ("question", "answer")]


@named_or_not
@pytest.mark.parametrize("streams", [True, False])
@every_protocol
def test_a_chat_is_stored_once_and_remembered_in_the_next(chat, session, streams):
    first = chat(session)
    first.streams = streams
    first.say("I am allergic to shellfish.", replies.with_thinking(CALLS, "Tides first."))
    first.answer_calls("noon", replies.with_thinking(text("At noon."), "Done."))
    assert first.protocol == "openai-chat" or "Tides first." in first.prompt
    assert first.say("Thanks.", text("Gladly.")) == "Gladly."
    [stored] = first.stored()
    assert stored[:1] + stored[2:] == [
        "I am allergic to shellfish.",
        "noon noon",
        "At noon.",
        "Thanks.",
        "Gladly.",
    ]
    assert "Brest" in stored[1] and "Vigo" in stored[1]

    first.service.settle()
    second = chat(session and "s2")
    second.say("Where should I eat tonight?")
    assert "allergic to shellfish" in second.prompt and "Be brief." in second.prompt


def reworked(value):
    """JSON as a client library might send it back."""
    if isinstance(value, list):
        return [reworked(v) for v in value if v.get("type") not in ("thinking", "reasoning")]
    entry = {name: value[name] for name in sorted(value) if value[name] is not None}
    entry.pop("reasoning_content", None)
    if "arguments" in entry:
        entry["arguments"] = json.dumps(
            json.loads(entry["arguments"].replace(".0", "")), indent=1, sort_keys=True
        )
    if entry.get("type") in ("function_call", "message"):
        del entry["id"], entry["status"]
    if entry.get("type") == "tool_use":
        entry |= {"input": json.loads(json.dumps(entry["input"], sort_keys=True).replace(".0", ""))}
        entry["cache_control"] = {"type": "ephemeral"}
    if entry.get("role") == "assistant" and isinstance(parts := entry.get("content"), list):
        is_text = all("text" in part for part in reworked(parts))
        entry["content"] = "\n\n".join(p["text"] for p in reworked(parts)) if is_text else parts
    nested = ("content", "tool_calls", "function")
    return entry | {
        name: reworked(entry[name]) for name in nested if isinstance(entry.get(name), list | dict)
    }


@named_or_not
@every_protocol
def test_harmless_differences_change_nothing(chat, session):
    client = chat(session)
    client.say("When is high tide?", replies.with_thinking(CALLS, "hm"))
    client.answer_calls("noon", replies.Reply(text("At noon,").blocks + text(" in both.").blocks))
    before, rebuilds = client.stored(), client.service.metric("foreword_prompt_rebuilds_total")
    client.turns = [reworked(turn) for turn in client.turns]
    part = "input_text" if client.protocol == "openai-responses" else "text"
    client.turns[0][0]["content"] = [{"type": part, "text": "When is high tide?\n"}]
    talk(client, 1)
    assert client.stored() == [before[0] + exchanges(1)]
    assert client.service.metric("foreword_prompt_rebuilds_total") == rebuilds


@named_or_not
@pytest.mark.parametrize("earlier", [(), (1, 2)])
def test_a_retry_stores_nothing_twice(chat, session, earlier):
    client = talk(chat(session), *earlier)
    client.turns.append([{"role": "user", "content": "question 3"}])
    client.upstream.script(replies.http_error(529), text("lost on its way"))
    assert [client.post().status_code, client.post().status_code] == [529, 200]
    client.send(text("answer 3"))
    assert client.upstream.requests[-3].get("messages") == client.upstream.requests[-1].get("messages")
    assert "lost" not in client.prompt
    assert talk(client, 4).stored() == [exchanges(*earlier, 3, 4)]


@named_or_not
@each_database
def test_an_edited_turn_is_followed_and_its_old_words_forgotten(chat, session):
    client = talk(chat(session), 1)
    client.say("I live in Zanzibar.", text("answer 2"))
    talk(client, 3).service.settle()
    del client.turns[2:]
    talk(client, 4)
    assert "Zanzibar" not in client.prompt and "question 3" not in client.prompt
    assert client.stored() == [exchanges(1, 4)]
    assert not [m for m in client.service.memories(client.user) if "Zanzibar" in m["text"]]


@named_or_not
def test_an_earlier_reply_is_regenerated(chat, session):
    client = talk(chat(session), 1, 2, 3)
    del client.turns[3:]
    client.send(text("better"))
    assert "answer 2" not in client.prompt
    assert talk(client, 4).stored() == [[*exchanges(1), "question 2", "better", *exchanges(4)]]


@named_or_not
@every_protocol
def test_a_turn_edited_in_place_keeps_what_follows(chat, session):
    client = talk(chat(session), 1, 2)
    client.say("question 3", replies.with_thinking(text("answer 3"), "bound to the old words"))
    client.turns[2][0]["content"] = "question two"
    assert talk(client, 4).stored() == [[*exchanges(1), "question two", "answer 2", *exchanges(3, 4)]]


def test_the_first_turn_of_a_named_session_is_edited(chat):
    client = chat("s1")
    client.say("I live in Zanzibar.")
    talk(client, 2).turns.clear()
    client.say("I live in Lima.", text("Noted."))
    assert client.stored() == [["I live in Lima.", "Noted."]]


@pytest.mark.parametrize("calls", [False, True])
def test_a_second_turn_alone_is_not_taken_for_an_edit_of_the_first(chat, calls):
    client = chat("s1")
    client.say("When is high tide in Brest?", CALLS if calls else text("At noon."))
    if calls:
        client.answer_calls("noon", text("At noon."))
    [before] = client.stored()
    client.turns.clear()
    client.say("When is high tide in Vigo?", text("At one."))
    before += ["When is high tide in Vigo?", "At one."]
    assert client.stored() == [before]
    assert talk(client, 1).stored() == [before + exchanges(1)]  # as a client that did edit it goes on


def test_a_named_session_goes_on_from_the_newest_turn_alone(chat):
    client = chat("s1")
    for number in (1, 2, 1):
        client.turns.clear()
        talk(client, number)
    assert client.stored() == [exchanges(1, 2, 1)]
    assert "answer 2" in client.prompt


@named_or_not
@pytest.mark.parametrize(
    "window",
    [
        lambda turns: turns[-3:],
        lambda turns: turns[-2:],
        lambda turns: turns[:2] + turns[2:][-3:],
        lambda turns: [[{"role": "user", "content": f"In brief: {len(turns)} turns"}], *turns[-4:]],
    ],
    ids=["last", "from-a-reply", "first-and-last", "summarised"],
)
def test_a_client_that_trims_its_history_goes_on(chat, session, window):
    client = talk(chat(session), 1, 2, 3)
    for number, reply in ((4, "answer 4"), (5, "answer 5"), (6, "poor"), (7, "answer 7")):
        if number == 7:  # in place of the sixth
            del client.turns[-2:]
        client.turns.append([{"role": "user", "content": f"question {number}"}])
        client.send(text(reply), window=window(client.turns))
    assert client.stored() == [exchanges(1, 2, 3, 4, 5, 7)]
    assert "answer 2" in client.prompt


@pytest.mark.parametrize("greetings", [("Hello!", "Hello!"), ("Hello!", "Hi there!")])
@pytest.mark.parametrize("overlapping", [True, False])
@each_database
def test_two_chats_that_open_alike_do_not_mix(chat, greetings, overlapping):
    one, other = chat(), chat()
    one.say("hi", text(greetings[0]))
    if not overlapping:
        talk(one, 1)
    other.say("hi", text(greetings[1]))
    if overlapping:
        talk(one, 1)
    for client, number in ((other, 2), (one, 3), (other, 4)):
        talk(client, number)
    expected = [["hi", greetings[0], *exchanges(1, 3)], ["hi", greetings[1], *exchanges(2, 4)]]
    assert sorted(one.stored()) == sorted(expected)


def test_chats_that_begin_with_the_same_examples_do_not_mix_even_after_one_is_erased(chat):
    examples = [[{"role": "user", "content": "An example"}], [{"role": "assistant", "content": "Its answer"}]]
    for number in (1, 2, 3):
        client = chat()
        client.turns = deepcopy(examples)
        if number == 3:
            client.service.post("erase", user_id=client.user)
        talk(client, number)
        assert len(client.stored()) == (2 if number == 2 else 1)
    assert client.stored() == [["An example", "Its answer", *exchanges(3)]]


def test_the_same_opening_on_another_day_is_another_chat(chat):
    talk(chat(), 1).service.advance(minutes=11)
    assert talk(chat(), 1).stored() == [exchanges(1), exchanges(1)]


def test_another_users_history_is_not_matched(chat):
    one = talk(chat(), 1)
    other = chat(user=f"not {one.user}")
    other.turns = deepcopy(one.turns)
    assert talk(other, 2).stored() == [exchanges(1, 2)]
    assert one.stored() == [exchanges(1)]


@each_database
def test_a_session_begun_through_the_api_is_continued(chat):
    client = chat("s1")
    turns = [
        {"role": role, "content": words}
        for role, words in zip(("user", "assistant") * 2, exchanges(1, 2), strict=True)
    ]
    ids = client.service.say(*turns, user=client.user)
    client.service.post("erase", user_id=client.user, session_id="s1", message_id=ids[2])
    client.turns = [[turn] for turn in turns]
    assert talk(client, 3, 4).stored() == [[*exchanges(1), "[removed]", "answer 2", *exchanges(3, 4)]]


def erase_message(client):
    [source] = client.service.search("Zanzibar", client.user, kinds=["episodic"])[0]["sources"]
    client.service.post("erase", user_id=client.user, **source)


def erase_session(client):
    [session] = client.service.get("sessions", user_id=client.user)["results"]
    client.service.post("erase", user_id=client.user, session_id=session["session_id"])


def erase_user(client):
    client.service.post("erase", user_id=client.user)


def delete_memories(client):
    for memory in client.service.memories(client.user):
        if "Zanzibar" in memory["text"]:
            client.service.http.delete(f"/v1/memories/{memory['id']}")


@named_or_not
@pytest.mark.parametrize("forget", [erase_message, erase_session, erase_user, delete_memories])
@each_database
def test_what_was_erased_is_not_remembered_for_being_resent(chat, session, forget):
    def is_remembered():
        client.service.settle()
        return "Zanzibar" in json.dumps(
            [client.stored(), client.service.memories(client.user), client.prompt]
        )

    client = talk(chat(session), 1)
    client.say("I live in Zanzibar.", text("Noted."))
    talk(client, 2).service.settle()
    forget(client)
    talk(client, 3)
    assert not is_remembered() and client.stored()[-1][-2:] == exchanges(3)
    client.turns[1] = [{"role": "assistant", "content": "edited, so all that follows is stored again"}]
    talk(client, 4)
    assert not is_remembered()
    client.headers["X-Foreword-Session"] = "another"
    talk(client, 5)
    assert not is_remembered()
    client.say("I live in Zanzibar.")  # said anew
    assert is_remembered()


@named_or_not
def test_an_erased_request_is_not_remembered_for_being_retried(chat, session):
    client = talk(chat(session), 1)
    client.say("I live in Zanzibar.")
    erase_user(client)
    client.turns.pop()
    client.send()
    assert "Zanzibar" not in json.dumps(client.stored())

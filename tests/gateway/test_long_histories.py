"""A history of many new turns is stored in steps."""

import json
from unittest import mock

import pytest

from foreword.gateway import exchange
from foreword.gateway.following import Follower
from foreword.gateway.turns import STEP
from tests.standins.replies import text

named_or_not = pytest.mark.parametrize("session", ["s1", None])


@pytest.fixture
def protocol():
    return "openai-chat"


def with_history(client, count):
    """Short turns by turns, of which none is read as a statement."""
    said = [f"{number}?" for number in range(count)]
    roles = ("user", "assistant")
    client.turns = [[{"role": roles[n % 2], "content": words}] for n, words in enumerate(said)]
    return said


def between_steps(client, action):
    """Has `action` run once, when the first step is stored."""
    pending, store_rest = [action], exchange._store_rest

    def interrupted(*arguments):
        if pending:
            assert [len(session) for session in client.stored()][-1] == STEP
            pending.pop()()
        return store_rest(*arguments)

    return mock.patch.object(exchange, "_store_rest", interrupted)


@pytest.mark.parametrize("shared", ["sqlite", "postgresql"], indirect=True)
def test_others_write_between_the_steps_and_what_they_erase_stays_erased(chat):
    client = chat("s1")
    client.say("I live in Zanzibar.", text("Noted."))
    earlier = client.turns
    client = chat()
    said = with_history(client, 2 * STEP)
    client.turns += earlier
    with between_steps(client, lambda: client.service.post("erase", user_id=client.user, session_id="s1")):
        client.say("last?", text("done"))
    [stored] = client.stored()
    assert (stored[: 2 * STEP], stored[2 * STEP + 2 :]) == (said, ["last?", "done"])
    assert "Zanzibar" not in json.dumps([stored, client.prompt])


@named_or_not
def test_the_next_request_finishes_a_history_that_was_interrupted(chat, session):
    client = chat(session)
    said = with_history(client, 3 * STEP)
    with mock.patch.object(Follower, "go_on", side_effect=TimeoutError):
        client.say("first?", text("one"))
    assert client.stored() == [said[:STEP]]
    client.say("second?", text("two"))
    assert client.stored() == [[*said, "first?", "one", "second?", "two"]]


def test_a_request_that_is_overtaken_between_steps_stores_nothing_twice(chat):
    client, twin = chat(), chat()
    said = with_history(client, 3 * STEP)
    with_history(twin, 3 * STEP)
    with between_steps(client, lambda: twin.say("last?")):
        client.say("last?")
    [stored] = client.stored()
    assert stored[:-1] == [*said, "last?"]

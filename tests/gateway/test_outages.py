"""When memory is slow or down the chat goes on, and memory catches up from the next resend."""

from contextlib import contextmanager
from unittest import mock

import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from tests.gateway.clients import CLIENTS, gateway
from tests.services import eventually
from tests.standins import replies
from tests.standins.replies import text, with_thinking


@contextmanager
def down(service):
    """Every statement fails, as when the database is out of reach."""

    def fail(*_):
        raise OperationalError(None, None, ConnectionError())

    event.listen(service.engine.db.pool, "before_cursor_execute", fail)
    try:
        yield
    finally:
        event.remove(service.engine.db.pool, "before_cursor_execute", fail)


@contextmanager
def slow(service):
    """Another writer holds the database."""
    with mock.patch.object(service.engine.settings, "gateway_seconds", 0.3), service.engine.db.write():
        yield


@pytest.mark.parametrize("session", ["s1", None])
@pytest.mark.parametrize("outage", [down, slow])
def test_a_chat_goes_on_through_an_outage_and_its_turns_are_stored_afterwards(chat, session, outage):
    client = chat(session)
    service = client.service
    service.remember("Sails a ketch", client.user, slot="boat")
    client.say("When do I sail?", with_thinking(replies.tool_calls(("tide", {})), "with memory"))
    assert "ketch" in client.prompt
    service.settle()
    before = service.metric("foreword_gateway_requests_total", memory=outage.__name__)
    with outage(service):
        client.answer_calls("noon", with_thinking(text("At noon."), "without memory"))
        assert "ketch" not in client.prompt
        client.say("And tomorrow?", text("At one."))
    assert service.metric("foreword_gateway_requests_total", memory=outage.__name__) == before + 2
    client.say("Thanks.", text("Gladly."))
    assert "ketch" in client.prompt
    turns = [
        "When do I sail?",
        "tide({})",
        "noon",
        "At noon.",
        "And tomorrow?",
        "At one.",
        "Thanks.",
        "Gladly.",
    ]
    assert client.stored() == [turns]


def test_a_reply_reaches_the_caller_when_it_cannot_be_stored(chat):
    client = chat()
    before = client.service.metric("foreword_fallbacks_total", part="reply")
    with mock.patch(
        "foreword.api.gateway.finish", side_effect=OperationalError(None, None, ConnectionError())
    ):
        assert client.say("hi", with_thinking(text("Hello!"), "hm")) == "Hello!"
    eventually(lambda: client.service.metric("foreword_fallbacks_total", part="reply") > before, "the count")
    client.say("Thanks.", text("Gladly."))
    assert client.stored() == [["hi", "Hello!", "Thanks.", "Gladly."]]


def test_it_is_never_an_open_relay(tmp_path):
    with gateway(tmp_path, workers=False) as running:
        client = CLIENTS["anthropic"](running, "ada")
        client.turns.append([{"role": "user", "content": "hi"}])
        stored_key = running.service.bare_key("default")
        with down(running.service):  # the server's own key needs no look-up, but the tenant's policy does
            assert client.post().status_code == 503
        running.service.call("PATCH", "policy", json={"allow_claude": False})
        assert client.post().status_code == 403
        with down(running.service):
            assert client.post().status_code == 403
            for key in (stored_key, "fw_unknown"):
                assert client.post({"X-Foreword-Key": key}).status_code == 503
        assert running.claude.received == []


def test_a_chat_goes_on_while_postgresql_is_frozen(tmp_path, postgres):
    with gateway(tmp_path, postgres.create_store(), workers=False) as running:
        client, service = CLIENTS["anthropic"](running, "ada"), running.service
        stored_key = service.bare_key("default")
        client.say("hi", with_thinking(text("Hello!"), "hm"))
        with mock.patch.object(service.engine.settings, "gateway_seconds", 0.2), postgres.frozen():
            assert client.say("When?", text("At noon.")) == "At noon."
            assert client.post({"X-Foreword-Key": stored_key}).status_code == 503
        eventually(lambda: service.http.get("/readyz").is_success, "the database to answer")
        client.say("Thanks.", text("Gladly."))
        assert client.stored() == [["hi", "Hello!", "When?", "At noon.", "Thanks.", "Gladly."]]

"""What passes through the gateway, what does not, and what a failure leaves behind."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx2
import pytest

from tests.gateway.clients import CLIENTS, gateway
from tests.harness import KEY
from tests.operations.routes import skill
from tests.services import eventually
from tests.standins import replies
from tests.standins.replies import text
from tests.standins.server import API_KEY, interrupted

LONG = text("The tide comes in, and then the tide goes out again. " * 3 + "Fin")
LAST_EVENTS = ("message_stop", "[DONE]", "response.completed")


def asking(client, words="When is high tide?"):
    client.turns.append([{"role": "user", "content": words}])
    return client


def test_a_stream_passes_as_it_arrives_and_is_stored_before_its_end(chat):
    client, held = asking(chat()), interrupted(LONG, after=6)
    client.upstream.script(held)
    with client.stream() as response, ThreadPoolExecutor(1) as reader:
        lines = response.iter_lines()
        next(line for line in lines if "The tide comes" in line)
        assert client.stored() == [["When is high tide?"]]
        with client.service.engine.db.write():  # while the reply cannot be stored, its end is held back
            held.resume.set()
            ending = reader.submit(any, (event in line for line in lines for event in LAST_EVENTS))
            with pytest.raises(TimeoutError):
                ending.result(0.2)
        assert ending.result()
        assert client.stored() == [["When is high tide?", LONG.blocks[0]["text"]]]
    receipt = client.service.get(f"receipts/{response.headers['X-Foreword-Receipt']}")
    assert receipt["request"].items() <= client.upstream.requests[-1].items()


def test_a_caller_that_leaves_ends_the_upstream_request(chat):
    client = asking(chat())
    before = client.upstream.abandoned
    client.upstream.script(interrupted(LONG, after=6))
    with client.stream() as response:
        next(response.iter_lines())
    eventually(lambda: client.upstream.abandoned > before, "the upstream to lose its reader")
    client.turns.append([{"role": "assistant", "content": "The tide"}])  # it keeps what it was shown
    client.say("Go on.", text("Fin"))
    assert client.stored() == [["When is high tide?", "The tide", "Go on.", "Fin"]]


@pytest.mark.parametrize("then", ["drops", "fails"])
def test_a_stream_that_breaks_is_broken_for_the_caller_and_stores_no_reply(chat, then):
    client = asking(chat())
    client.upstream.script(interrupted(LONG, 6, then))
    with client.stream() as response:
        if then == "drops":
            with pytest.raises(httpx2.RemoteProtocolError):
                response.read()
        else:
            assert b"error" in response.read().strip().splitlines()[-1]
    assert client.stored() == [["When is high tide?"]]
    client.send(text("At noon."))
    assert client.stored() == [["When is high tide?", "At noon."]]


def test_a_refused_turn_that_the_client_drops_leaves_the_prompt(chat):
    client = chat("s1")
    client.say("hi", text("Hello!"))
    client.say("Something wicked.", replies.refusal())
    del client.turns[2:]
    client.say("Something kind.", text("Gladly."))
    assert client.stored() == [["hi", "Hello!", "Something kind.", "Gladly."]]
    assert "wicked" not in client.prompt


def test_errors_headers_and_unknown_parameters_pass_unchanged(chat):
    client = asking(chat())
    limited = replace(
        replies.http_error(429), headers={"retry-after": "7", "x-request-id": "theirs", "x-new": "1"}
    )
    client.upstream.script(limited, replace(text("ok"), headers={"set-cookie": "affinity=1"}))
    response = client.post({"anthropic-beta": "a,b", "x-other": "2"})
    assert (response.status_code, response.content) == (429, limited.body)
    assert limited.headers.items() <= dict(response.headers).items()
    assert {"anthropic-beta": "a,b", "x-other": "2"}.items() <= client.upstream.received[-1].headers.items()

    assert client.post().headers["set-cookie"] == "affinity=1"
    client.service.http.cookies.clear()
    assert "from_next_year" in client.post(from_next_year={"a": [1]}).text  # the upstream's own complaint
    assert client.upstream.requests[-1]["from_next_year"] == {"a": [1]}
    assert "cookie" not in client.upstream.received[-1].headers
    client.upstream.refusals.clear()


def test_the_model_list_and_token_counts_pass_unchanged(chat):
    client = asking(chat())
    direct = client.upstream.client()
    assert client.sdk.models.list(extra_query={"limit": 5}).to_dict() == direct.models.list().to_dict()
    assert client.upstream.received[-2].target == "/v1/models?limit=5"
    counts = [
        sdk.messages.count_tokens(model="m", messages=client.entries)
        if client.protocol == "anthropic"
        else sdk.responses.input_tokens.count(model="m", input=client.entries)
        for sdk in (client.sdk, direct)
    ]
    assert counts[0].input_tokens == counts[1].input_tokens > 0
    assert client.upstream.received[-2].body == client.upstream.received[-1].body
    assert client.stored() == []


def test_each_key_goes_only_where_it_belongs(chat, caplog):
    caplog.set_level(logging.DEBUG, "foreword")
    client = asking(chat("s1"))
    assert client.post({"Authorization": "Bearer sk-provider-own", "x-api-key": KEY}).is_success
    received = client.upstream.received[-1]
    assert received.headers["authorization"] == "Bearer sk-provider-own"
    assert KEY not in repr(received) and "x-foreword" not in repr(received.headers)
    assert not client.service.stores("sk-provider-own") and "sk-provider-own" not in caplog.text


def test_nothing_is_relayed_for_a_caller_who_may_not(chat):
    client = asking(chat())
    service, before = client.service, len(client.upstream.received)

    closed = service.bare_key("closed")
    service.call(
        "PATCH", "policy", json={"allow_claude": False}, headers={"Authorization": f"Bearer {closed}"}
    )
    for headers, status, cause in [
        ({"X-Foreword-Key": None}, 401, "X-Foreword-Key"),
        ({"X-Foreword-Key": "fw_unknown"}, 401, "unknown"),
        ({"X-Foreword-Key": service.bare_key("default", read_only=True)}, 403, "read-only"),
        ({"X-Foreword-Key": service.bare_key("default", user="another")}, 403, "another user"),
        ({"X-Foreword-Key": closed}, 403, "no text to leave"),
        ({"X-Foreword-User": None}, 422, "X-Foreword-User"),
        ({"X-Foreword-Session": "s" * 300}, 422, "session"),
        ({"X-Foreword-Sesion": "misspelt"}, 422, "x-foreword-sesion"),
    ]:
        response = client.post(headers)
        assert response.status_code == status and cause in response.json()["error"]["message"]
    root = client.base.removesuffix("/v1")
    assert service.http.get(f"{root}/v1/models").status_code == 401
    assert service.http.get(f"{root}/v1/models", headers={"X-Foreword-Key": closed}).status_code == 403
    assert service.http.get(f"{root}/v1/%2e%2e/admin", headers=client.headers).status_code == 404
    assert (
        service.http.post(client.base + client.path, content=b"{", headers=client.headers).status_code == 400
    )
    assert len(client.upstream.received) == before and client.stored() == []


def test_a_redirect_is_not_passed_on(chat):
    client = asking(chat())
    client.upstream.script(replies.Reply(status=307, headers={"location": client.upstream.url}, body=b""))
    assert client.post().status_code == 502


def test_it_is_off_until_an_upstream_is_named(sqlite_service):
    for client in CLIENTS.values():
        response = sqlite_service.http.post(
            client.base + client.path, json={}, headers={"X-Foreword-Key": KEY}
        )
        assert response.status_code == 404 and "_UPSTREAM" in response.text


def test_the_gateway_adds_no_tools_and_names_none(chat):
    client = chat()
    client.say("hi")
    files = skill("About angling.")["files"] | {"knots.md": "aGk="}
    client.service.post("skills", files=files)
    client.service.post("skills/enable", name="angling", user_id=client.user)
    other = chat("s2")
    other.say("How do I cast?")
    assert "Cast upstream." in other.prompt and "skill_read" not in other.prompt
    assert other.upstream.requests[-1]["tools"] == other.body()["tools"]


def test_the_replys_usage_feeds_the_cache_metrics(chat):
    client = chat()
    client.system = "Be brief, and be kind. " * 400
    before = client.service.metric("foreword_prompt_tokens_total", cache="read")
    client.say("hi")
    client.say("And again.")
    assert client.service.metric("foreword_prompt_tokens_total", cache="read") > before + 1024


def test_a_later_system_message_reaches_the_model(chat):
    client = chat()
    client.say("hi")
    asking(client).turns.append([{"role": "system", "content": "Answer in French."}])
    client.send()
    assert "Answer in French." in client.prompt and "Be brief." in client.prompt


def test_a_history_that_cannot_be_read_is_left_for_the_upstream_to_judge(chat):
    client = asking(chat(), 7)
    response = client.post()
    assert (response.status_code, response.headers["X-Foreword-Skipped"]) == (400, "unreadable")
    assert client.upstream.requests[-1] == client.body() and client.upstream.refusals.pop()


@pytest.mark.parametrize("session", ["s1", None])
def test_requests_at_once_each_get_their_own_history(chat, session):
    first = chat(session)
    first.say("hi", text("Hello!"))

    def ask(number):
        client = chat(session)
        client.turns = list(first.turns)
        return client.say(f"question {number}")

    def last_words(body):
        return text(json.dumps((body.get("messages") or body["input"])[-1]))

    first.upstream.respond = last_words
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(ask, range(8)))
    assert [f"question {number}" in answer for number, answer in enumerate(answers)] == [True] * 8


def test_two_chats_that_open_alike_at_once_both_keep_their_replies(chat):
    one, other, held = chat(), chat(), replies.hang(text("Hello!"))
    before = len(one.upstream.requests)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(one.say, "hi", held)
        eventually(lambda: len(one.upstream.requests) > before, "the first to be sent")
        other.say("hi", text("Hi there!"))
        held.release()
        waiting.result()
    assert one.stored() == [["hi", "Hi there!"], ["hi", "Hello!"]]


def test_a_reply_to_a_user_who_was_erased_meanwhile_is_not_stored(chat):
    client, held = asking(chat()), interrupted(LONG, after=6)
    client.upstream.script(held)
    with client.stream() as response:
        client.service.post("erase", user_id=client.user)
        held.resume.set()
        assert any(event.encode() in response.read() for event in LAST_EVENTS)
    assert client.stored() == []


def test_an_upstream_that_is_down_is_a_502_and_the_turn_is_kept(tmp_path):
    with gateway(tmp_path) as running:
        client = asking(CLIENTS["anthropic"](running, "ada"))
        running.claude.__exit__()
        response = client.post()
        assert response.status_code == 502 and API_KEY not in response.text
        assert client.stored() == [["When is high tide?"]]

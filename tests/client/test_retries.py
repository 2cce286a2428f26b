import asyncio

import pytest

from foreword import AsyncForeword, Foreword
from foreword.errors import RateLimited, Unavailable
from tests.client.relay import Relay
from tests.harness import KEY


def contents(service):
    return [turn["content"] for turn in service.get("sessions/s1", user_id="ada")["turns"]]


def test_a_dropped_response_does_not_double_a_message(sqlite_service):
    with Relay(sqlite_service, "drop", "drop") as relay, Foreword(relay.url, KEY) as client:
        chat = client.session("ada", "s1")
        retried = chat.add("Yes.")
        chat.add("Yes.")
    assert (retried["stored"], retried["duplicates"], len(relay.seen)) == (0, 1, 4)
    assert contents(sqlite_service) == ["Yes.", "Yes."]


def test_the_async_client_retries_without_doubling(sqlite_service):
    async def add(url):
        async with AsyncForeword(url, KEY) as client:
            return await client.session("ada", "s1").add([{"role": "user", "content": "Once."}])

    with Relay(sqlite_service, 503, "drop") as relay:
        assert asyncio.run(add(relay.url))["duplicates"] == 1
    assert contents(sqlite_service) == ["Once."]


def test_what_would_act_twice_is_not_repeated_after_a_lost_reply(sqlite_service):
    [first] = sqlite_service.say("Hello.")
    memory = sqlite_service.remember("Keeps bees.")
    calls = [
        lambda client: client.session("ada", "s1").rewind(first),
        lambda client: client.feedback("helpful", memory_id=memory["id"]),
        lambda client: client.add_memory("ada", "Lisbon", slot="home_city"),
        lambda client: client.delete_memory(memory["id"]),
        lambda client: client.erase("ada"),
    ]
    with Relay(sqlite_service, *["drop"] * len(calls)) as relay, Foreword(relay.url, KEY) as client:
        for call in calls:
            with pytest.raises(Unavailable, match="may or may not have taken effect"):
                call(client)
    assert len(relay.seen) == len(calls)


def test_any_call_is_repeated_after_a_rate_limit_until_the_retries_run_out(sqlite_service):
    sqlite_service.say("Hello.")
    with Relay(sqlite_service, *[429] * 4) as relay, Foreword(relay.url, KEY, retries=2) as client:
        with pytest.raises(RateLimited):
            client.erase("ada")
        assert len(relay.seen) == 3
        assert client.erase("ada")["messages"] == 1


def test_a_service_that_never_answers_times_out(sqlite_service):
    with Relay(sqlite_service, "hang") as relay, pytest.raises(Unavailable, match="timed out"):
        Foreword(relay.url, KEY, timeout=0.05, retries=0).status()


def test_another_programs_page_is_not_taken_for_a_reply(sqlite_service):
    with Relay(sqlite_service, 200) as relay, pytest.raises(Unavailable, match="is not Foreword"):
        Foreword(relay.url, KEY).status()

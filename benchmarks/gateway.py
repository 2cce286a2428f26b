"""What the gateway adds before a reply's first byte, and how many streams one process holds open.

    python -m benchmarks.gateway [--turns 200] [--requests 100] [--streams 200]

The upstream is a stand-in that answers at once, so the time added is the difference from calling it directly.
"""

import argparse
import http.client
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from benchmarks.serving import KEY, serve
from tests.standins import replies
from tests.standins.anthropic import MessagesStandIn
from tests.standins.openai import OpenAIStandIn
from tests.standins.server import interrupted

# By protocol: the gateway's prefix, the path, and the field that holds the history.
PROTOCOLS = {
    "anthropic": ("/gateway/anthropic", "/v1/messages", "messages"),
    "openai-chat": ("/gateway/openai", "/v1/chat/completions", "messages"),
    "openai-responses": ("/gateway/openai", "/v1/responses", "input"),
}
SUBJECTS = ["The ferry", "My sister", "Our boiler", "The orchard", "That contract", "The piano", "My visa"]
PREDICATES = ["was late on", "needs a check by", "cost more than planned on", "came up again on", "is due on"]
DAYS = ["Monday", "the 3rd of March", "Friday evening", "the last weekend", "New Year's Day"]


def prose(chance, sentences):
    said = (" ".join(map(chance.choice, (SUBJECTS, PREDICATES, DAYS))) for _ in range(sentences))
    return f"Note {chance.randrange(10**6)}. {'. '.join(said)}."


def history_of(turns, chance):
    """A user's turn is about 130 characters, and a reply about 500."""
    roles = [("user", 3), ("assistant", 13)] * (turns // 2)
    return [{"role": role, "content": prose(chance, sentences)} for role, sentences in roles]


def request_for(protocol, history, **more):
    limit = {"max_tokens": 99} if protocol == "anthropic" else {}
    return {"model": "model", PROTOCOLS[protocol][2]: history, **limit, **more}


class Unchecked:
    """A stand-in that spends no time on reading its request."""

    def _generate(self, request, validate, answer, events):
        hello = [{"role": "user", "content": "hi"}]
        short = request | {name: hello for name in ("messages", "input") if name in request}
        return super()._generate(short, lambda _: None, answer, events)


class QuickMessages(Unchecked, MessagesStandIn):
    pass


class QuickOpenAI(Unchecked, OpenAIStandIn):
    pass


@contextmanager
def gateway_to(anthropic_url, openai_url):
    os.environ.update(FOREWORD_ANTHROPIC_UPSTREAM=anthropic_url, FOREWORD_OPENAI_UPSTREAM=openai_url)
    with TemporaryDirectory() as data, serve(data) as server:
        yield server


def connect(url):
    return closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=600))


def post(connection, path, body, user, session=None):
    """Gives the response with its first byte read, and the seconds until that."""
    headers = {"X-Foreword-Key": KEY, "X-Foreword-User": user, "Authorization": "Bearer unused"}
    headers |= {"Content-Type": "application/json"} | ({"X-Foreword-Session": session} if session else {})
    encoded = json.dumps(body).encode()
    started = time.perf_counter()
    connection.request("POST", path, encoded, headers)
    response = connection.getresponse()
    response.peek(1)
    seconds = time.perf_counter() - started
    assert response.status == 200, response.read()
    return response, seconds


def stored_turns(server, user):
    """How many messages each of the user's sessions has."""
    listed = server.call(f"sessions?user_id={user}")["results"]
    return [
        len(server.call(f"sessions/{each['session_id']}?user_id={user}&limit=1000")["turns"])
        for each in listed
    ]


def added_time(server, upstream, protocol, session, turns, requests):
    """Each request adds an exchange to the history, and the workers are idle when it is sent."""
    chance, user, (prefix, path, _) = random.Random(1), f"{protocol}-{session}", PROTOCOLS[protocol]
    history, through, direct = history_of(turns, chance), [], []
    with connect(server.environment["FOREWORD_URL"]) as gateway, connect(upstream.url) as plain:
        for _ in range(requests + 1):
            asked, answer = history_of(2, chance)
            upstream.script(*[replies.text(answer["content"])] * 2)
            body = request_for(protocol, [*history, asked], stream=True)
            for connection, target, times in ((plain, path, direct), (gateway, prefix + path, through)):
                response, seconds = post(connection, target, body, user, session)
                response.read()
                times.append(1000 * seconds)
            assert response.headers["X-Foreword-Receipt"]
            history += [asked, answer]
            server.wait()
    assert stored_turns(server, user) == [min(len(history), 1000)]
    first, *added = (each - median(direct) for each in through)
    figures = {"median_ms": median(added), "p95_ms": quantiles(added, n=20, method="inclusive")[-1]}
    return {name: round(value, 1) for name, value in (figures | {"storing_all_turns_ms": first}).items()}


def open_streams(server, upstream, count):
    """All are held open in mid-reply, and then let go together."""
    held = interrupted(replies.text(prose(random.Random(1), 13)), after=6)
    upstream.respond = lambda _: held
    (prefix, path, _), url = PROTOCOLS["anthropic"], server.environment["FOREWORD_URL"]

    def begin(number):
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)
        body = request_for("anthropic", history_of(2, random.Random(number))[:1], stream=True)
        return connection, post(connection, prefix + path, body, f"streamer{number}")[0]

    before, started = server.megabytes("VmRSS"), time.perf_counter()
    with ThreadPoolExecutor(count) as threads:
        streams = list(threads.map(begin, range(count)))
    opening, grown = time.perf_counter() - started, server.megabytes("VmRSS") - before
    held.resume.set()
    whole = sum(b"message_stop" in response.read() for _, response in streams)
    return {
        "open_at_once": len(streams),
        "with_memory": sum("X-Foreword-Receipt" in response.headers for _, response in streams),
        "ended_whole": whole,
        "replies_stored": sum(stored_turns(server, f"streamer{number}") == [2] for number in range(count)),
        "seconds_to_open_all": round(opening, 2),
        "megabytes_added": grown,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--streams", type=int, default=200)
    options = parser.parse_args()
    with QuickMessages() as claude, QuickOpenAI() as gpt, gateway_to(claude.url, gpt.base_url) as server:
        for protocol in PROTOCOLS:
            for session in ("named", None):
                upstream = claude if protocol == "anthropic" else gpt
                figures = added_time(server, upstream, protocol, session, options.turns, options.requests)
                print(
                    json.dumps({"protocol": protocol, "session_header": bool(session), **figures}), flush=True
                )
        print(json.dumps(open_streams(server, claude, options.streams)))


if __name__ == "__main__":
    main()

"""Whatever a client does, no request is refused, the session is its history, and prompts only grow."""

import json
import random
from copy import deepcopy

import pytest

from tests.gateway.clients import CLIENTS
from tests.gateway.test_outages import down
from tests.harness import blocks
from tests.standins import replies
from tests.standins.openai_cache import prompt_of
from tests.standins.server import interrupted

THINGS = ["kiln", "ferry", "piano", "boiler", "orchard", "钥匙", "ключ", "passport"]


def on_the_wire(protocol, kind, words, calls):
    """A turn as an application that keeps plain records would write it for this API."""
    if kind == "user":
        return [{"role": "user", "content": words}]
    function = {"name": "tide", "arguments": '{"port": "Brest"}'}
    said = [{"role": "assistant", "content": words}]
    if protocol == "openai-responses":
        return said + [{"type": "function_call", "call_id": id, **function} for id in calls]
    if protocol == "openai-chat":
        listed = [{"id": id, "type": "function", "function": function} for id in calls]
        return [said[0] | {"tool_calls": listed}] if calls else said
    uses = [{"type": "tool_use", "id": id, "name": "tide", "input": {"port": "Brest"}} for id in calls]
    return [{"role": "assistant", "content": [{"type": "text", "text": words}, *uses]}]


class Play:
    def __init__(self, running, seed, session):
        self.running, self.service, self.random = running, running.service, random.Random(seed)
        self.client = CLIENTS[self.random.choice(list(CLIENTS))](running, f"user{seed}", session)
        self.session, self.records, self.erased = session, [], set()  # a record is (kind, words, calls)
        self.last, self.count, self.extended, self.window = None, 0, 0, None

    def words(self):
        self.count += 1
        padding = " so the talk went on." * self.random.choice([0, 1, 60])
        return f"What of the {self.random.choice(THINGS)} number {self.count}?{padding}"

    def add(self, kind, words):
        client = self.client
        self.records.append((kind, words, client.calls if kind == "results" else []))
        client.turns.append(
            client.results(words) if kind == "results" else [{"role": "user", "content": words}]
        )

    def sent(self):
        """The history, from one of the user's turns on if the client has begun to trim it."""
        starts = [place for place, record in enumerate(self.records) if record[0] == "user"]
        return self.client.turns[starts[-self.window :][0] if self.window else 0 :]

    def answer(self, checked=True):
        """The model answers, through any tool calls."""
        client = self.client
        while True:
            words = self.words()
            calls = [("tide", {"port": "Brest"})] * self.random.choice([0, 0, 0, 1, 2])
            reply = replies.tool_calls(*calls, saying=words) if calls else replies.text(words)
            client.streams = self.random.random() < 0.5
            rebuilds = checked and self.service.metric("foreword_prompt_rebuilds_total")
            client.send(replies.with_thinking(reply, "hm") if self.count % 3 else reply, window=self.sent())
            self.records.append(("assistant", words, client.calls))
            if checked:
                self.check(self.service.metric("foreword_prompt_rebuilds_total") > rebuilds)
            if not calls:
                return
            self.add("results", self.words())

    def check(self, rebuilt):
        client, request = self.client, self.client.upstream.requests[-1]
        prompt = blocks({"system": []} | request) if client.protocol == "anthropic" else prompt_of(request)
        if self.last and not rebuilt:
            assert prompt[: len(self.last)] == self.last
            self.extended += 1
        self.last = prompt
        [stored] = client.stored()
        assert len(stored) == len(self.records)
        for text, (_, words, _) in zip(stored, self.records, strict=True):
            assert (words in text) == (words not in self.erased)
        assert not [
            words for words in self.erased if json.dumps(words, ensure_ascii=False)[1:-1] in client.prompt
        ]

    def speaks(self):
        self.add("user", self.words())
        self.answer()

    def retries(self):
        self.add("user", self.words())
        failure = self.random.choice([replies.http_error(529), interrupted(replies.text("Cut"), 1, "fails")])
        self.client.upstream.script(failure)
        self.last, trimmed = None, deepcopy(self.sent())
        self.client.post(**self.client.arguments([entry for turn in trimmed for entry in turn]), stream=True)
        self.answer()

    def goes_back(self):
        """To edit a turn, or to have its reply made again."""
        places = [place for place, record in enumerate(self.records) if record[0] == "user"][1:]
        if places:
            place, edits = self.random.choice(places[-1 if self.window else -3 :]), self.random.random() < 0.5
            del self.records[place + (not edits) :], self.client.turns[place + (not edits) :]
            self.speaks() if edits else self.answer()

    def changes_provider(self):
        self.client = client = CLIENTS[self.random.choice(list(CLIENTS))](
            self.running, self.client.user, self.session
        )
        for kind, words, client.calls in self.records:
            is_result = kind == "results"
            client.turns.append(
                client.results(words)
                if is_result
                else on_the_wire(client.protocol, kind, words, client.calls)
            )

    def memory_is_down(self):
        self.service.settle()
        self.add("user", self.words())
        with down(self.service):
            self.answer(checked=False)
        self.speaks()

    def erases(self):
        [session] = self.service.get("sessions", user_id=self.client.user)["results"]
        named = {"user_id": self.client.user, "session_id": session["session_id"]}
        turns = self.service.get(f"sessions/{session['session_id']}", user_id=self.client.user)["turns"]
        back = self.random.randrange(1, min(len(turns), 6) + 1)
        self.service.post("erase", **named, message_id=turns[-back]["id"])
        self.erased.add(self.records[-back][1])

    def remembers(self):
        self.service.remember(f"Owns a {self.random.choice(THINGS)}", self.client.user, slot="owns")

    def trims(self):
        if sum(record[0] == "user" for record in self.records) > 4:
            self.window = 4
            self.speaks()

    def run(self, steps):
        moves = [self.speaks] * 4 + [self.goes_back, self.changes_provider] * 2
        moves += [self.retries, self.memory_is_down, self.erases, self.remembers]
        self.speaks()
        for step in range(steps):
            self.trims() if step == steps * 2 // 3 else self.random.choice(moves)()


@pytest.mark.parametrize(
    ("seed", "session", "ceiling"), [(1, "s1", 32_000), (2, None, 32_000), (3, None, 1_500)]
)
def test_random_chats(shared, seed, session, ceiling):
    shared.service.call("PATCH", "policy", json={"history_tokens": ceiling})
    play = Play(shared, seed, session)
    play.run(24)
    assert play.extended >= 5
    assert shared.claude.refusals + shared.gpt.refusals == []

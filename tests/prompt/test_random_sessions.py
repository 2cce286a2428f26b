"""Whatever happens to a session, its requests are accepted, within budget, and only grow between rebuilds.

The work is done when the seed says, so that a seed always plays the same way.
"""

import random
from dataclasses import replace
from datetime import timedelta
from itertools import count, cycle

import pytest

from foreword.text.tokens import estimate_tokens
from tests.prompt.formats import FORMATS, PICTURE, Models, accepted, extends, pieces, texts
from tests.standins import replies

TOOLS = [{"name": "look_up", "description": "Looks up.", "input_schema": {"type": "object"}}]
THINGS = ["kiln", "ferry", "piano", "boiler", "orchard", "钥匙", "ключ", "passport"]


class Play:
    def __init__(self, service, models, seed, formats):
        self.service, self.models, self.formats = service, models, cycle(formats)
        self.random, self.user = random.Random(seed), f"user{seed}"
        self.options = {
            "system": "Be brief. " * 200,
            "tools": TOOLS,
            "format": next(self.formats),
            "budget_tokens": self.random.choice([60, 300, 8000]),
        }
        self.ids, self.memories, self.last, self.calls = [], [], None, []
        self.rebuilds, self.thoughts_replayed = set(), 0
        self.numbers, self.formats_sent = count(), set()

    def words(self):
        thing = self.random.choice(THINGS)
        padding = ("and so the talk went on " * 9 + "and on. ") * self.random.choice([0, 0, 16])
        return f"What about the {thing} number {self.random.randrange(9)}? {padding}".strip()

    def say(self, message):
        message = message if isinstance(message, dict) else {"role": "user", "content": message}
        self.ids += self.service.post("messages", user_id=self.user, session_id="s1", messages=[message])[
            "ids"
        ]

    def user_speaks(self):
        self.say(
            self.random.choice(
                [self.words(), self.words(), self.words() * 3, " ", [{"type": "text", "text": ""}], [PICTURE]]
            )
        )

    def tool_answers(self):
        call = self.calls.pop(self.random.randrange(len(self.calls))) if self.calls else "unknown"
        words = self.words()
        pictured = [{"type": "text", "text": words}, PICTURE]
        shapes = [
            [{"type": "tool_result", "tool_use_id": call, "content": self.random.choice([words, pictured])}],
            {"role": "tool", "tool_call_id": call, "content": words},
            {"type": "function_call_output", "call_id": call, "output": words},
        ]
        self.say(self.random.choice(shapes))

    def with_server_tool(self, reply, request):
        """A search that pauses the turn, or the result of one that did."""
        last = request["messages"][-1]["content"][-1]
        if last["type"] == "server_tool_use":
            found = {"type": "web_search_tool_result", "tool_use_id": last["id"], "content": []}
            return replace(reply, blocks=(found, *reply.blocks))
        if self.random.random() < 0.8:
            return reply
        search = {
            "type": "server_tool_use",
            "id": f"srvtoolu_{next(self.numbers)}",
            "name": "web_search",
            "input": {},
        }
        return replies.Reply((search,), "pause_turn")

    def model_answers(self):
        request, format = self.check()["request"], self.options["format"]
        reply = replies.text(self.words())
        if self.random.random() < 0.5:
            reply = replies.tool_calls(
                *(("look_up", {"q": self.words()}) for _ in range(self.random.randint(1, 3)))
            )
        if format == "anthropic":
            reply = self.with_server_tool(reply, request)
        reply = replies.with_thinking(reply, "hm") if self.random.random() < 0.7 else reply
        answer = self.models.answer(format, request, reply)
        self.formats_sent.add(format)
        if self.random.random() < 0.15:  # the prompt moves on while the model is answering
            changes = [self.caller_changes, self.user_speaks, self.provider_changes, self.service.work_here]
            self.random.choice(changes)()
            self.check()
        self.calls = [getattr(call, "call_id", call.id) for call in self.models.calls(answer)]
        self.say(answer.model_dump(mode="json"))
        if reply.stop_reason == "pause_turn" and self.random.random() < 0.7:
            self.model_answers()
        while self.calls and self.random.random() < 0.8:
            self.tool_answers()

    def exchange(self):
        self.say(words := self.words() * self.random.choice([1, 1, 1, 4]))
        assert texts(self.check()["request"])[-1] == words
        self.model_answers()

    def remembers(self):
        expiry = {"expires_at": (self.service.now() + timedelta(minutes=1)).isoformat()}
        extra = self.random.choice([{}, {}, expiry, {"slot": "state"}])
        text = (
            f"The {self.random.choice(THINGS)} number {self.random.randrange(9)} is item {len(self.memories)}"
        )
        self.memories.append(self.service.remember(text, user=self.user, **extra)["id"])

    def edits(self):
        if self.memories:
            method = self.random.choice(["PATCH", "DELETE"])
            self.service.http.request(
                method, f"/v1/memories/{self.random.choice(self.memories)}", json={"text": self.words()[:60]}
            )

    def time_passes(self):
        self.service.work_here()
        self.service.ahead += timedelta(minutes=2)
        if self.random.random() < 0.5:
            self.service.post("jobs/expire")
            self.service.work_here()

    def rewinds(self):
        if self.ids:
            kept = self.random.randrange(max(len(self.ids) - 12, 0), len(self.ids))
            keep = self.random.random() < 0.5 or not kept
            self.service.post(
                "rewind", user_id=self.user, session_id="s1", message_id=self.ids[kept], keep=keep
            )
            self.ids = self.ids[: kept + keep]

    def erases(self):
        if self.ids:
            self.service.post(
                "erase", user_id=self.user, session_id="s1", message_id=self.random.choice(self.ids)
            )

    def caller_changes(self):
        name, choices = self.random.choice(
            [("system", ["A", "B " * 600]), ("budget_tokens", [0, 60, 300, 8000])]
        )
        self.options[name] = self.random.choice(choices)

    def provider_changes(self):
        self.options["format"] = next(self.formats)

    def check(self):
        context = self.service.context(self.user, **self.options)
        request = context["request"]
        accepted(self.options["format"], request)
        memory = [text for text in texts(request) if text.startswith("<memory")]
        assert sum(map(estimate_tokens, memory)) <= self.options["budget_tokens"]
        assert not self.last or context["rebuilt"] or extends(request, self.last["request"])
        receipt = self.service.get(f"receipts/{context['receipt_id']}")
        assert (receipt["request"], receipt["redacted"]) == (request, False)
        self.rebuilds.update(context["rebuilt"])
        self.thoughts_replayed += any('"hm"' in piece for piece in pieces(request))
        self.last = context
        return context

    def run(self, steps):
        moves = [self.exchange] * 8 + [self.model_answers, self.remembers, self.service.work_here] * 3
        moves += [self.user_speaks, self.tool_answers, self.edits, self.time_passes, self.check]
        moves += [self.rewinds, self.erases, self.caller_changes] + [self.provider_changes] * 2
        self.say(self.words())
        for _ in range(steps):
            self.random.choice(moves)()


@pytest.mark.parametrize(
    ("database_url", "seed", "ceiling", "formats"),
    [
        ("sqlite", 1, 32_000, FORMATS[:1]),
        ("sqlite", 2, 6_000, FORMATS[1:2]),
        ("sqlite", 3, 6_000, FORMATS[2:]),
        ("postgresql", 4, 32_000, FORMATS),
        ("sqlite", 5, 1_500, FORMATS),
        ("postgresql", 6, 1_500, FORMATS),
    ],
    indirect=["database_url"],
)
def test_random_sessions(start, claude, gpt, seed, ceiling, formats):
    service = start(workers=False)
    service.call("PATCH", "policy", json={"history_tokens": ceiling})
    play = Play(service, Models(claude, gpt), seed, formats)
    play.run(70)
    assert len(play.rebuilds) >= 3
    assert play.thoughts_replayed
    assert play.formats_sent == set(formats)
    assert not any(service.work_left())

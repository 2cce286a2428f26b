"""Whatever happens to a session, its requests are accepted, within budget, and only grow between rebuilds."""

import random
from datetime import timedelta

import anthropic
import pytest

from foreword.text.tokens import estimate_tokens
from tests.harness import extends
from tests.standins import replies, rules

MODEL = "claude-sonnet-5-5"
TOOLS = [{"name": "look_up", "description": "Looks up.", "input_schema": {"type": "object"}}]
THINGS = ["kiln", "ferry", "piano", "boiler", "orchard", "钥匙", "ключ", "passport"]


class Play:
    def __init__(self, service, claude, seed):
        self.service, self.sdk, self.claude = service, claude.client(), claude
        self.random, self.user = random.Random(seed), f"user{seed}"
        self.options = {
            "system": "Be brief. " * 200,
            "tools": TOOLS,
            "budget_tokens": self.random.choice([60, 300, 8000]),
        }
        self.ids, self.memories, self.last, self.calls = [], [], None, []
        self.rebuilds, self.thoughts_replayed = set(), 0

    def words(self):
        thing = self.random.choice(THINGS)
        padding = " ".join(
            self.random.choices(["so", "the", "talk", "went", "on."], k=self.random.choice([0, 5, 900]))
        )
        return f"What about the {thing} number {self.random.randrange(9)}? {padding}"

    def say(self, message):
        self.ids += self.service.say(message, user=self.user)

    def user_speaks(self):
        self.say(
            self.random.choice(
                [self.words(), self.words(), self.words() * 3, " ", [{"type": "text", "text": ""}]]
            )
        )

    def tool_answers(self):
        call = self.calls.pop(self.random.randrange(len(self.calls))) if self.calls else "unknown"
        self.say([{"type": "tool_result", "tool_use_id": call, "content": self.words()}])

    def model_answers(self):
        request = self.check()["request"]
        reply = replies.text(self.words())
        if self.random.random() < 0.5:
            reply = replies.tool_calls(
                *(("look_up", {"q": self.words()}) for _ in range(self.random.randint(1, 3)))
            )
        self.claude.script(replies.with_thinking(reply, "hm") if self.random.random() < 0.7 else reply)
        try:
            answer = self.sdk.messages.create(model=MODEL, max_tokens=100, **request)
        except anthropic.BadRequestError as error:
            pytest.fail(f"refused: {error}")
        if self.random.random() < 0.15:  # the prompt moves on while the model is answering
            self.random.choice([self.caller_changes, self.user_speaks])()
            self.check()
        self.calls = [block.id for block in answer.content if block.type == "tool_use"]
        self.say({"role": "assistant", "content": [block.model_dump() for block in answer.content]})
        while self.calls and self.random.random() < 0.8:
            self.tool_answers()

    def exchange(self):
        self.say(words := self.words() * self.random.choice([1, 1, 1, 4]))
        assert self.check()["request"]["messages"][-1]["content"][-1]["text"] == words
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
        self.service.advance(minutes=2)
        if self.random.random() < 0.5:
            self.service.run("expire")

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

    def check(self):
        context = self.service.context(self.user, **self.options)
        request = context["request"]
        rules.validate({"model": MODEL, "max_tokens": 1, **request})
        listed = [*request["system"], *(block for turn in request["messages"] for block in turn["content"])]
        texts = [block.get("text", "") for block in listed]
        assert (
            sum(estimate_tokens(t) for t in texts if t.startswith("<memory")) <= self.options["budget_tokens"]
        )
        assert not self.last or context["rebuilt"] or extends(context, self.last)
        receipt = self.service.get(f"receipts/{context['receipt_id']}")
        assert (receipt["request"], receipt["redacted"]) == (request, False)
        self.rebuilds.update(context["rebuilt"])
        self.thoughts_replayed += any(block["type"] == "thinking" for block in listed)
        self.last = context
        return context

    def run(self, steps):
        moves = [self.exchange] * 8 + [self.model_answers, self.remembers, self.service.settle] * 3
        moves += [self.user_speaks, self.tool_answers, self.edits, self.time_passes, self.check]
        moves += [self.rewinds, self.erases, self.caller_changes]
        self.say(self.words())
        for _ in range(steps):
            self.random.choice(moves)()


@pytest.mark.parametrize(("seed", "ceiling"), [(1, 32_000), (2, 6_000), (3, 1_500)])
def test_random_sessions(service, claude, seed, ceiling):
    service.call("PATCH", "policy", json={"history_tokens": ceiling})
    play = Play(service, claude, seed)
    play.run(70)
    assert len(play.rebuilds) >= 3
    assert play.thoughts_replayed

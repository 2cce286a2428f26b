"""Growing a session's last layout into its next one, and rebuilding as little as it can."""

from dataclasses import dataclass, field
from datetime import timedelta

import orjson

from foreword.contracts.receipts import Candidate
from foreword.engine import Engine
from foreword.prompt.history import (
    current_turn,
    is_remarked,
    keep_under_ceiling,
    summary_within,
    worth_adopting,
)
from foreword.prompt.layout import Layout
from foreword.prompt.material import Material, Message
from foreword.prompt.pinned import choose_pinned, pinned_allowance
from foreword.prompt.recalled import ask_for, choose_recalled
from foreword.prompt.render import (
    PINNED,
    RECALLED,
    Rendered,
    block_text,
    fingerprint,
    frame_tokens,
    line_tokens,
    render,
)
from foreword.recall.search import Recalled, recall
from foreword.store.keys import message_key, session_range
from foreword.store.sql import Row
from foreword.text.content import THINKING, blocks_of, said
from foreword.text.tokens import estimate_tokens

CACHE_LIFE = timedelta(minutes=5)
LOOKBACK_BLOCKS = 18  # the API looks 20 back from a breakpoint


@dataclass
class Draft:
    engine: Engine
    material: Material
    session: Row
    previous: Layout | None
    layout: Layout
    messages: list[Message] = field(default_factory=list)
    rebuilt: list[str] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    unpinned: list[int] = field(default_factory=list)
    recalled: Recalled | None = None

    @property
    def is_new_turn(self) -> bool:
        return self.previous is None or not self.messages or self.messages[-1].key != self.previous.last

    def rebuild(self, reason: str) -> None:
        if self.previous and reason not in self.rebuilt:
            self.rebuilt.append(reason)

    def memory_tokens(self) -> tuple[int, int]:
        layout, material = self.layout, self.material
        recalled = sum(
            estimate_tokens(block_text(RECALLED, ids, material)) for ids in layout.recalled.values()
        )
        return estimate_tokens(block_text(PINNED, layout.pinned, material)), recalled

    def load_history(self) -> None:
        layout = self.layout
        start, end = session_range(self.session.id)
        self.messages = self.material.messages(max(layout.first, start), end)
        if layout.first > start and all(message.step != "request" for message in self.messages):
            self.messages[:0] = self.material.messages(start, layout.first, latest_request=True)
        elif layout.anchor:
            self.messages[:0] = self.material.messages(layout.anchor, layout.anchor)
        self._narrow()

    def settle_pinned(self, budget: int) -> None:
        """Chosen once, and again only if an entry no longer holds or the budget no longer allows it."""
        layout, material = self.layout, self.material
        stale = not all(map(material.holds, layout.pinned))
        rebudgeted = budget != layout.budget and (not self.is_new_turn or sum(self.memory_tokens()) > budget)
        layout.budget = budget
        if self.previous and not stale and not rebudgeted:
            return
        allowance = pinned_allowance(material.user.policy, budget)
        pinned = choose_pinned(material.connection, material.user, self.session.id, allowance, material.now)
        layout.pinned, layout.pinned_overflow = (
            [material.add(line) for _, line in pinned.shown],
            pinned.overflow,
        )
        self.unpinned = [row.key for row in pinned.left_out]
        self.rebuild("budget" if rebudgeted else "pinned")
        if rebudgeted:
            layout.recalled = {}

    def settle_history(self, idle: timedelta) -> None:
        layout, material, session = self.layout, self.material, self.session
        ceiling = material.user.policy.history_tokens
        summary = summary_within(orjson.loads(session.summary), material, ceiling)
        first = message_key(session.id, session.summary_end)
        verbatim = [message for message in self.messages if message.key != layout.anchor]
        emptied = layout.first > first and all(message.key > layout.last for message in verbatim)
        rewound = session.summary_end < layout.summary_end or emptied
        adopt = rewound or not all(map(material.holds, layout.summary))
        adopt |= layout.summary != summary_within(layout.summary, material, ceiling)
        adopt = adopt or (summary != layout.summary and is_remarked(layout.summary, summary, material))
        if not adopt and session.summary_end > layout.summary_end:
            at_request = self.is_new_turn and bool(verbatim) and verbatim[-1].step == "request"
            free = not self.previous or bool(self.rebuilt) or (at_request and idle > CACHE_LIFE)
            adopt = free or (at_request and worth_adopting(layout, material, self.messages, summary, first))
            if not adopt and keep_under_ceiling(
                layout.model_copy(deep=True), material, self.messages, ceiling
            ):
                adopt = True
        if adopt:
            layout.summary, layout.summary_end, layout.waste = summary, session.summary_end, 0
            layout.first, layout.anchor = first if rewound else max(first, layout.first), None
            self.rebuild("summary")
            self.load_history() if rewound else self._narrow()
        if keep_under_ceiling(layout, material, self.messages, ceiling):
            layout.anchor = None
            self.rebuild("ceiling")
            self._narrow()

    def settle_recalled(self) -> None:
        layout, material = self.layout, self.material
        turn = next((message for message in reversed(self.messages) if message.step == "request"), None)
        wanted = turn is not None and (not self.previous or turn.key > self.previous.last)
        for key, ids in list(layout.recalled.items()):
            if not all(map(material.holds, ids)):
                self.rebuild("recalled")
                layout.recalled[key] = [id for id in ids if material.holds(id)]
        layout.recalled = {key: ids for key, ids in layout.recalled.items() if ids}
        if sum(self.memory_tokens()) > layout.budget:
            self.rebuild("budget")
            layout.recalled = {}
        if turn and (wanted or self.rebuilt):
            layout.recalled.pop(turn.key, None)
            if said(turn.content).strip():
                self._recall_for(turn)

    def finish(self) -> Rendered:
        """Render, and check against the last request. Any change to that, foreseen or not, is a rebuild."""
        layout, previous = self.layout, self.previous
        last = self.messages[-1] if self.messages else None
        reply = next((message for message in self.messages if previous and message.key > previous.last), None)
        thought = reply and any(block["type"] in THINKING for block in blocks_of(reply.content))
        if previous and reply and thought and not previous.reissued:
            layout.thinking.append(reply.key)
        if self.rebuilt:
            layout.thinking = []
        rendered = render(layout, self.material, self.messages)
        if previous and not self.rebuilt and not self._extends(previous, rendered):
            self.rebuild("history")
            layout.thinking = []
            rendered = render(layout, self.material, self.messages)
        if self.is_new_turn or self.rebuilt:
            answered = any(m.step == "reply" and m.key > layout.last for m in self.messages)
            layout.reissued = any(m.key == layout.last for m in self.messages) and not answered
            far = (
                previous and not self.rebuilt and rendered.settled - previous.settled_blocks > LOOKBACK_BLOCKS
            )
            layout.bridge = previous.settled_blocks - 1 if previous and far else None
        if previous and previous.provisional and reply and reply.step != "reply":
            self.rebuild("placeholder")  # it came last, so nothing is bound to it and the cache is unharmed
        if last and rendered.placeholders and last.key not in layout.asked_after:
            layout.asked_after.append(last.key)
        layout.last = last.key if last else -1
        layout.settled_blocks, layout.provisional = rendered.settled, rendered.placeholders > 0
        layout.settled_digest = fingerprint(rendered.blocks[: rendered.settled])
        return rendered

    def _extends(self, previous: Layout, rendered: Rendered) -> bool:
        intact = any(message.key == previous.last for message in self.messages)
        return intact and fingerprint(rendered.blocks[: previous.settled_blocks]) == previous.settled_digest

    def _recall_for(self, turn: Message) -> None:
        layout, material = self.layout, self.material
        ask = ask_for(layout, material, self.messages, turn)
        self.recalled = recall(self.engine, material.connection, material.user, ask)
        pinned, earlier = self.memory_tokens()
        allowance = min(material.user.policy.recall_tokens, layout.budget - pinned)
        lines, self.candidates = choose_recalled(layout, material, self.recalled, allowance)
        cost = frame_tokens(RECALLED) + sum(line_tokens(line.text) for line in lines)
        if lines and pinned + earlier + cost > layout.budget:
            self.rebuild("budget")
            layout.recalled = {}
            lines, self.candidates = choose_recalled(layout, material, self.recalled, allowance)
        if lines:
            layout.recalled[turn.key] = [material.add(line) for line in lines]

    def _narrow(self) -> None:
        """Let go of the turns before `first`, but for the request that a tool loop is still serving."""
        layout = self.layout
        requests = [message.key for message in self.messages if message.step == "request"]
        if requests and requests[-1] < layout.first:
            layout.anchor = requests[-1]
        self.messages = [m for m in self.messages if m.key >= layout.first or m.key == layout.anchor]
        keys = {message.key for message in self.messages}
        layout.anchor = layout.anchor if layout.anchor in keys else None
        layout.recalled = {key: ids for key, ids in layout.recalled.items() if key in keys}
        whole = keys - current_turn(self.messages)  # a rewind can make an excerpted turn the current one
        layout.excerpted = {key: tokens for key, tokens in layout.excerpted.items() if key in whole}
        layout.thinking = [key for key in layout.thinking if key in keys]
        layout.asked_after = [key for key in layout.asked_after if key in keys]

"""Stored messages as turns that the Messages API accepts, whatever state the conversation was left in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from foreword.prompt.layout import Layout
from foreword.prompt.stored import StoredMessage
from foreword.store.keys import turn_of
from foreword.store.lines import escape
from foreword.text.content import THINKING, Block, Content, blocks_of, spoken, text_block

OPENING = "(The conversation begins.)"
NO_MESSAGE = "(No new message.)"
NO_RESULT = "No result was recorded for this call."
_NOT_REPLAYED = {"cache_control", "parsed_output"}  # the caller's breakpoints, and what the SDK adds
_NOT_IN_ID = re.compile(r"[^a-zA-Z0-9_-]")


def replayable(content: Content) -> list[Block]:
    """Without blank texts, null fields and breakpoints."""
    kept = []
    for block in blocks_of(content):
        if block["type"] == "text" and not block["text"].strip():
            continue
        block = {
            name: value for name, value in block.items() if value is not None and name not in _NOT_REPLAYED
        }
        if block["type"] == "tool_result":
            if isinstance(block.get("content"), list):
                block["content"] = replayable(block["content"])
            if block.get("is_error") and not block.get("content"):
                block["content"] = "(error)"
        kept.append(block)
    return kept


@dataclass
class Transcript:
    turns: list[dict[str, Any]] = field(default_factory=list)
    placeholders: int = 0  # blocks at the end that stand in for what has not arrived
    _calls: dict[str, list[str]] = field(default_factory=dict)  # unanswered: id as sent, ids as replayed
    _ids: set[str] = field(default_factory=set)
    _results: list[Block] = field(default_factory=list)
    _waiting: list[list[Block]] = field(default_factory=list)  # user turns that must follow the results
    _joined: bool = False
    asked: bool = False  # a request ended in placeholders here, so a reply to it must follow them

    def user(self, blocks: list[Block]) -> None:
        rest = []
        has_results = False
        for block in blocks:
            if block["type"] != "tool_result":
                rest.append(block)
            elif self._calls.get(block["tool_use_id"]):
                self._results.append(block | {"tool_use_id": self._calls[block["tool_use_id"]].pop(0)})
                has_results = True
            else:  # its call has left the prompt, or was already answered
                words = "\n".join(text for _, text in spoken("tool", [block]))
                rest.append(text_block(f"<late_tool_result>{escape(words)}</late_tool_result>"))
        if rest:
            self._waiting.append(rest)
            self._joined |= has_results and len(self._waiting) == 1

    def assistant(self, key: int, blocks: list[Block]) -> None:
        if not blocks:
            return
        if self.asked or self._results or self._waiting or not self.turns:
            self.end_user_turn()
        self.asked = False
        self.turns.append({"role": "assistant", "content": [self._call(key, block) for block in blocks]})

    def end_user_turn(self) -> None:
        """Whatever comes next needs a user's turn before it, with a result for every call."""
        missing = [
            {"type": "tool_result", "tool_use_id": id, "content": NO_RESULT, "is_error": True}
            for ids in self._calls.values()
            for id in ids
        ]
        contents = [self._results + missing, *self._waiting]
        if self._joined:  # they came in one message, so they stay in one
            contents[:2] = [contents[0] + contents[1]]
        self.placeholders = 0 if self._waiting else len(missing)
        if not any(contents):
            contents, self.placeholders = [[text_block(NO_MESSAGE if self.turns else OPENING)]], 1
        self.turns += [{"role": "user", "content": content} for content in contents if content]
        self._calls, self._results, self._waiting, self._joined = {}, [], [], False

    def _call(self, key: int, block: Block) -> Block:
        if block["type"] != "tool_use":
            return block
        id = _NOT_IN_ID.sub("_", block["id"]) or "call"
        while id in self._ids:
            id += f"_{turn_of(key)}"
        self._ids.add(id)
        self._calls.setdefault(block["id"], []).append(id)
        return block | {"id": id}


def transcribe(
    layout: Layout,
    messages: Sequence[StoredMessage],
    opening: list[Block],
    recalled: Mapping[int, list[Block]],
) -> Transcript:
    """`opening` begins the first turn, which is the user's."""
    transcript = Transcript()
    if not messages or messages[0].step == "reply":
        transcript.user(opening)
    for message in messages:
        blocks = replayable(message.shown(layout.excerpted.get(message.key)))
        if message.step != "reply":
            if message.speaker and message.step == "request" and blocks:
                blocks.insert(0, text_block(f"<speaker>{escape(message.speaker)}</speaker>"))
            transcript.user(
                [*(opening if message is messages[0] else ()), *recalled.get(message.key, ()), *blocks]
            )
        elif message.key in layout.thinking:
            transcript.assistant(message.key, blocks)
        else:
            transcript.assistant(message.key, [block for block in blocks if block["type"] not in THINKING])
        transcript.asked |= message.key in layout.asked_after
    transcript.end_user_turn()
    return transcript

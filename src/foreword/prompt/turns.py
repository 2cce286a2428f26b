"""Stored messages as turns that a model's API accepts, whatever state the conversation was left in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from foreword.prompt.layout import Layout
from foreword.prompt.stored import StoredMessage, detached
from foreword.providers.base import Provider
from foreword.providers.parts import is_foreign
from foreword.store.keys import turn_of
from foreword.store.lines import escape
from foreword.text.content import (
    REMOVED,
    Block,
    Content,
    blocks_of,
    inner_blocks,
    spoken,
    text_block,
    uncited,
    without_last_thinking,
)

OPENING = "(The conversation begins.)"
NO_MESSAGE = "(No new message.)"
NO_RESULT = "No result was recorded for this call."
_NOT_REPLAYED = {"cache_control", "parsed_output"}  # the caller's breakpoints, and what the SDK adds
_NOT_IN_ID = re.compile(r"[^a-zA-Z0-9_-]")


def replayable(content: Content) -> list[Block]:
    """Without blank texts, null fields and breakpoints."""
    kept = []
    for block in blocks_of(content):
        if is_foreign(block) and isinstance(block.get("text"), str):  # release 0.1.0 stored these unread
            block = text_block(block["text"])
        if block["type"] == "text" and not block["text"].strip():
            continue
        block = {
            name: value for name, value in block.items() if value is not None and name not in _NOT_REPLAYED
        }
        match block:
            case {"type": "tool_result" | "search_result" | "mcp_tool_result", "content": list(inner)}:
                block["content"] = replayable(inner)
            case {"type": "document", "source": {"content": list()}}:
                inner = [{k: v for k, v in b.items() if k != "cache_control"} for b in inner_blocks(block)]
                block["source"] = block["source"] | {"content": inner}
        failed = block.get("is_error") or block.get("status") == "failed"
        if block["type"] == "tool_result" and failed and not block.get("content"):
            block["content"] = "(error)"
        kept.append(block)
    return kept


@dataclass
class Transcript:
    allows_running: bool  # a result may say that its call is still running, and be followed by another
    turns: list[dict[str, Any]] = field(default_factory=list)
    placeholders: int = 0  # blocks at the end that stand in for what has not arrived
    _calls: dict[str, list[str]] = field(default_factory=dict)  # unanswered: id as sent, ids as replayed
    _running: dict[str, str] = field(default_factory=dict)  # likewise
    _toolsets: dict[str, Block] = field(default_factory=dict)  # by every id replayed: what its result repeats
    _results: list[Block] = field(default_factory=list)
    _waiting: list[list[Block]] = field(default_factory=list)  # user turns that must follow the results
    _joined: bool = False
    asked: bool = False  # a request ended in placeholders here, so a reply to it must follow them

    @property
    def is_answered(self) -> bool:
        return not self._calls

    def user(self, blocks: list[Block]) -> None:
        rest = []
        has_results = False
        for block in blocks:
            if block["type"] != "tool_result":
                rest.append(block)
            elif self._calls.get(block["tool_use_id"]) or block["tool_use_id"] in self._running:
                self._result(block)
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
        self.asked, self.placeholders = False, 0
        self.turns.append({"role": "assistant", "content": [self._call(key, block) for block in blocks]})

    def end_user_turn(self) -> None:
        """Whatever comes next needs a user's turn before it, with a result for every call."""
        missing = [
            {"type": "tool_result", "tool_use_id": id, "content": NO_RESULT, "is_error": True}
            | self._toolsets[id]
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

    def _result(self, block: Block) -> None:
        sent, running = block["tool_use_id"], self._running.pop(block["tool_use_id"], "")
        id = self._calls[sent].pop(0) if self._calls.get(sent) else running
        result = block | {"tool_use_id": id} | self._toolsets[id]
        if "status" in result and self.allows_running:
            result.pop("is_error", None)  # the two may not be sent together
            if result["status"] == "running":
                self._running[sent] = id
        elif result.pop("status", None) == "failed":
            result["is_error"] = True
        if id == running:  # one turn has one result for a call, the latest
            self._results = [earlier for earlier in self._results if earlier["tool_use_id"] != id]
        self._results.append(result)

    def _call(self, key: int, block: Block) -> Block:
        if block["type"] != "tool_use":
            return block
        id = _NOT_IN_ID.sub("_", block["id"]) or "call"
        while id in self._toolsets:
            id += f"_{turn_of(key)}"
        self._toolsets[id] = {"toolset_name": block["toolset_name"]} if "toolset_name" in block else {}
        self._calls.setdefault(block["id"], []).append(id)
        return block | {"id": id}


def transcribe(
    transcript: Transcript,
    provider: Provider,
    layout: Layout,
    messages: Sequence[StoredMessage],
    opening: list[Block],
    recalled: Mapping[int, list[Block]],
) -> None:
    """`opening` begins the first turn, which is the user's."""
    if not messages or messages[0].step == "reply":
        transcript.user(opening)
    whole = not turn_of(layout.first)  # nothing so far is missing, so documents are numbered as they were
    stored: list[Block] = []
    for message in messages:
        key, is_reply = message.key, message.step == "reply"
        content = message.shown(layout.excerpted.get(key), layout.result_tool)
        stored = replayable(detached(content) if key in layout.detached else content)
        blocks = provider.readable(stored, reply=is_reply, reasoning=key in layout.thinking)
        if is_reply:
            blocks = without_last_thinking(blocks)
            transcript.assistant(key, blocks if whole or key in layout.thinking else uncited(blocks))
        else:
            if message.speaker and message.step == "request" and blocks:
                blocks.insert(0, text_block(f"<speaker>{escape(message.speaker)}</speaker>"))
            transcript.user([*(opening if message is messages[0] else ()), *recalled.get(key, ()), *blocks])
        transcript.asked |= key in layout.asked_after
        whole = (
            whole and key not in layout.excerpted and key not in layout.detached and not _is_blanked(stored)
        )
    if not (
        messages and messages[-1].step == "reply" and provider.resumes(stored) and transcript.is_answered
    ):
        transcript.end_user_turn()


def _is_blanked(blocks: list[Block]) -> bool:
    return any(REMOVED in (block.get("text"), block.get("content")) for block in blocks)

"""Codex's rollout files: a header, then the items of OpenAI's Responses API among the program's events."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from pydantic import AliasPath, BaseModel, Field, NonNegativeInt

from foreword.contracts.fields import validating
from foreword.errors import Invalid
from foreword.text.content import text_block
from foreword.transfer.files import Entry
from foreword.transfer.formats.turns import (
    UPLOADS_LEFT_OUT,
    Json,
    Rewind,
    call,
    result,
    standing,
    users_block,
)
from foreword.transfer.transcripts import Transcript, role_of

_NOTICES = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<skill>",
    "<recommended_plugins>",
    "<image",
    "</image>",
    "Warning: apply_patch was requested",
    "Warning: The maximum number of unified exec processes",
    "Warning: Your account was flagged",
    "Another language model started to solve this problem",
)
# The editor or the app puts open files, attachments and pages above what the user typed.
_EDITORS_CONTEXT = re.compile(
    r"\A(?:# |<[a-z]+[-_]).*^## My request(?: for Codex)?:", re.DOTALL | re.MULTILINE
)
_MODELS_PICTURE = re.compile(r"https?:|data:image/(?:png|jpe?g|gif|webp);")


class Header(BaseModel):
    id: str
    forked_from_id: str | None = None
    source: Any = None


class Rollback(BaseModel):
    num_turns: NonNegativeInt


class Part(BaseModel):
    text: str | None = None
    image_url: str | None = None


class Message(BaseModel):
    role: str
    content: list[Part]
    # Newer versions say what each part is, such as `user.text` or `hooks.additional_context`.
    kinds: list[str] | None = Field(
        None, validation_alias=AliasPath("internal_chat_message_metadata_passthrough", "content_item_kinds")
    )


def is_codex(value: Json) -> bool:
    return _is_header(value) or (value.get("type") in ("response_item", "event_msg") and "payload" in value)


def _is_header(value: Json) -> bool:
    """Early versions wrote the header and the items bare."""
    return value.get("type") == "session_meta" or value.keys() >= {"id", "timestamp", "instructions"}


def lines(entries: Iterable[Entry], transcript: Transcript) -> Iterator[Entry]:
    return standing(_log(entries, transcript))


def _log(entries: Iterable[Entry], transcript: Transcript) -> Iterator[Entry | Rewind]:
    header, at, count = None, None, 0
    prompts: list[int] = []
    for place, value in entries:
        at = transcript.times.read(value.get("timestamp"), f"{place}: timestamp") or at
        item = value.get("payload", value)
        if "type" not in value and "record_type" not in value and not _is_header(value):
            raise Invalid(f"{place}: type: is missing")
        with validating(place):
            if _is_header(value):
                found = Header.model_validate(item)
                if not header or header.forked_from_id != found.id:  # a fork repeats its parent's header
                    header, prompts = found, []
                continue
            by_agent = bool(header and isinstance(header.source, dict) and "subagent" in header.source)
            is_item = value.get("type") == "response_item" or item is value
            turns = _turns(item, by_agent, transcript.notes) if is_item else []
            rolls_back = isinstance(item, dict) and item.get("type") == "thread_rolled_back"
            if rolls_back and (undone := Rollback.model_validate(item).num_turns) and prompts:
                yield Rewind(count := prompts[-undone:][0])
                del prompts[-undone:]
        for turn in turns:
            if item["type"] == "message" and _is_prompt(turn, by_agent):
                prompts.append(count)
            yield Entry(place, turn | {"session_id": header and header.id, "at": at})
            count += 1


def _is_prompt(turn: Json, by_agent: bool) -> bool:
    """A rollback counts these, and not the notices that Codex writes in the user's role."""
    return turn["role"] == "user" and (by_agent or any(b["type"] != "document" for b in turn["content"]))


def _turns(item: object, by_agent: bool, notes: set[str]) -> list[Json]:
    match item:
        case {"type": "message"}:
            message = Message.model_validate(item)
            role, blocks = role_of(message.role), []
            for part, source in zip_longest(message.content, (message.kinds or [])[: len(message.content)]):
                by_codex = source not in (None, "", "unknown") and not source.startswith("user.")
                blocks += _blocks(part, role, by_agent or by_codex, notes)
            return [{"role": role, "content": blocks}] if blocks and role in ("user", "assistant") else []
        case {"type": str(kind), "call_id": str(id), **rest} if kind.endswith("_output"):
            return [result(id, rest.get("output", rest.get("tools")))]
        case {"type": str(kind), **rest} if kind.endswith("_call"):
            name = str(rest.get("name") or kind.removesuffix("_call"))
            arguments = rest.get("arguments") or rest.get("input") or rest.get("action")
            if isinstance(call_id := rest.get("call_id"), str):
                return [call(call_id, name, arguments)]
            return [call(name, name, arguments), result(name, rest.get("status"))]  # OpenAI ran it
    return []


def _blocks(part: Part, role: str, by_agent: bool, notes: set[str]) -> list[Json]:
    if part.image_url and not _MODELS_PICTURE.match(part.image_url):
        notes.add(UPLOADS_LEFT_OUT)
    elif part.image_url:
        return [{"type": "image_url", "image_url": {"url": part.image_url}}]
    if not part.text or not (text := part.text.strip()):
        return []
    if role != "user":
        return [text_block(part.text)]
    if text.startswith(_NOTICES):
        return []
    text = _EDITORS_CONTEXT.sub("", text).strip()
    return [users_block(text, by_agent)] if text else []

"""Claude Code's transcripts: a log of turns among the program's own records."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, Field

from foreword.contracts.fields import validating
from foreword.text.content import THINKING, blocks_of
from foreword.transfer.files import Entry
from foreword.transfer.formats.turns import Json, Rewind, result, standing, users_block
from foreword.transfer.transcripts import Transcript, role_of

_WITHOUT_SESSION = ("summary", "file-history-snapshot")
_NOTICE = re.compile(
    r"^\s{0,40}<(system-reminder|local-command-\w+|ide_\w+|user-prompt-submit-hook)>.*?(</\1>|\Z)"
    r"|\A\[Request interrupted by user[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(r"<command-name>([^<]*)<")


class Message(BaseModel):
    content: str | list[Json]
    model: str | None = None


class Line(BaseModel):
    type: str
    uuid: str | None = None
    parent: str | None = Field(None, alias="parentUuid")
    session: str | None = Field(None, alias="sessionId")
    agent: str | None = Field(None, alias="agentId")
    timestamp: str | float | None = None
    message: Message
    origin: Any = None
    is_sidechain: bool | None = Field(None, alias="isSidechain")
    is_meta: bool | None = Field(None, alias="isMeta")
    is_summary: bool | None = Field(None, alias="isCompactSummary")


def is_claude_code(value: Json) -> bool:
    return "type" in value and ("sessionId" in value or value["type"] in _WITHOUT_SESSION)


def lines(entries: Iterable[Entry], transcript: Transcript) -> Iterator[Entry]:
    return standing(_log(entries, transcript))


def _log(entries: Iterable[Entry], transcript: Transcript) -> Iterator[Entry | Rewind]:
    # A rewind shows as a second prompt after one parent. Parallel tool calls fork too, and mean nothing.
    prompts: dict[tuple[str | None, str], int] = {}
    seen: set[tuple[str | None, str | None]] = set()
    count = 0
    for entry in entries:
        if not (line := _spoken(entry)) or (line.uuid and (line.session, line.uuid) in seen):
            continue
        seen.add((line.session, line.uuid))
        if not (turn := _turn(line)):
            continue
        session = f"{line.session}/{line.agent or 'agents'}" if line.is_sidechain else line.session
        if line.parent and turn["role"] == "user" and _is_prompt(turn["content"]):
            if (fork := (session, line.parent)) in prompts:
                yield Rewind(count := prompts[fork])
                while prompts.popitem()[0] != fork:
                    pass
            prompts[fork] = count
        at = transcript.times.read(line.timestamp, f"{entry.place}: timestamp")
        yield Entry(entry.place, turn | {"session_id": session, "id": line.uuid, "at": at})
        count += 1


def _is_prompt(blocks: list[Json]) -> bool:
    kinds = [block.get("type") for block in blocks]
    return "text" in kinds and "tool_result" not in kinds


def _spoken(entry: Entry) -> Line | None:
    value = entry.value
    match value.get("attachment"):
        case {"type": "queued_command", "prompt": prompt}:  # typed while Claude was working
            typed = {"type": "user", "message": {"content": prompt}, "parentUuid": None}
            value = value | value["attachment"] | typed
    if "type" in value and role_of(value["type"]) not in ("user", "assistant"):
        return None
    with validating(entry.place):
        line = Line.model_validate(value)
    return None if line.is_meta or line.is_summary or line.message.model == "<synthetic>" else line


def _turn(line: Line) -> Json | None:
    role, blocks = role_of(line.type), []
    by_agent = bool(line.is_sidechain) or (
        isinstance(line.origin, dict) and line.origin.get("kind") != "human"
    )
    for block in blocks_of(line.message.content):
        match block:
            case {"type": "text", "text": str(text)}:
                if text := _typed(text) if role == "user" else text.strip():
                    blocks.append(users_block(text, by_agent) if role == "user" else block)
            case {"type": "tool_result", "tool_use_id": str(id)}:
                blocks += result(id, block.get("content"), bool(block.get("is_error")))["content"]
            case {"type": "tool_use"}:
                blocks.append({field: block.get(field) for field in ("type", "id", "name", "input")})
            case _ if block.get("type") not in THINKING:
                blocks.append(block)
    return {"role": role, "content": blocks} if blocks else None


def _typed(text: str) -> str:
    """What the user typed. A slash command counts if it has arguments."""
    text = _NOTICE.sub("", text).strip()
    if not text.startswith("<command-") or not (command := _COMMAND.search(text)):
        return text
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
    return arguments and f"{command[1]} {arguments}"

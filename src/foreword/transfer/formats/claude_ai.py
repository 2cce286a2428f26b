"""A conversation in Claude.ai's export. One reply there holds its tool calls and their results."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from pydantic import BaseModel

from foreword.contracts.fields import validating
from foreword.transfer.files import Entry
from foreword.transfer.formats.turns import UPLOADS_LEFT_OUT, Json, branch, call, document, result
from foreword.transfer.transcripts import Transcript

# What stands in a message's text for a tool call.
_PLACEHOLDER = "```\nThis block is not supported on your current device yet.\n```"


class Block(BaseModel):
    type: str
    text: str | None = None
    id: str | None = None
    tool_use_id: str | None = None
    name: str | None = None
    input: Any = None
    content: Any = None
    is_error: bool | None = None


class Attachment(BaseModel):
    file_name: str | None = None
    extracted_content: str | None = None


class Message(BaseModel):
    uuid: str
    parent_message_uuid: str | None = None
    sender: str
    created_at: str | None = None
    text: str | None = None
    content: list[Block] | None = None
    attachments: list[Attachment] | None = None
    files: list[Any] | None = None


class Conversation(BaseModel):
    uuid: str
    created_at: str | None = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[Message] | None


def lines(entry: Entry, transcript: Transcript) -> Iterator[Entry]:
    with validating(entry.place):
        chat = Conversation.model_validate(entry.value)
    at = transcript.times.read(chat.created_at, f"{entry.place}: created_at")
    for message in _kept(chat, entry.place):
        place = f"{entry.place}, message {message.uuid}"
        at = transcript.times.read(message.created_at, f"{place}: created_at") or at
        shared = {"session_id": chat.uuid, "at": at}
        if message.files:
            transcript.notes.add(UPLOADS_LEFT_OUT)
        for number, attached in enumerate(message.attachments or [], 1):
            if (text := attached.extracted_content) and text.strip():
                turn = {"role": "user", "content": [document(text, attached.file_name)]}
                yield Entry(place, turn | shared | {"id": f"{message.uuid}/attachment-{number}"})
        for number, turn in enumerate(_turns(message)):
            yield Entry(place, turn | shared | {"id": f"{message.uuid}/{number}" if number else message.uuid})


def _kept(chat: Conversation, place: str) -> list[Message]:
    messages = {message.uuid: message for message in chat.chat_messages or []}
    parents = {id: message.parent_message_uuid for id, message in messages.items()}
    if messages.keys().isdisjoint(parents.values()):  # older exports do not say what a message follows
        return list(messages.values())
    root = next(iter(parents.values()))
    for before, id in pairwise(messages):
        if parents[id] not in messages and not (root and parents[id] == root):
            parents[id] = before  # the export lacks its parent, which must not hide all that came earlier
    inner = set(parents.values())
    leaf = chat.current_leaf_message_uuid
    if leaf not in messages:
        leaf = max(reversed(messages), key=lambda id: (id not in inner, messages[id].created_at or ""))
    return [messages[id] for id in branch(parents, leaf, place)]


def _turns(message: Message) -> Iterator[Json]:
    # `text` repeats the blocks, thinking included, so it counts only where there are none.
    blocks = message.content or [Block(type="text", text=message.text)]
    last_call = message.uuid
    for is_tools, run in groupby(enumerate(blocks), lambda each: each[1].type in ("tool_use", "tool_result")):
        if not is_tools:
            texts = ((block.text or "").replace(_PLACEHOLDER, "") for _, block in run)
            if text := "\n\n".join(filter(str.strip, texts)):
                yield {"role": message.sender, "content": text}
            continue
        for number, block in run:
            if block.type == "tool_use":
                last_call = block.id or f"{message.uuid}-{number}"
                yield call(last_call, block.name or "", block.input)
            else:
                yield result(block.tool_use_id or last_call, block.content, bool(block.is_error))

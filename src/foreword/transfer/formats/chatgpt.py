"""A conversation in ChatGPT's export: a tree of messages, of which one branch was on the screen."""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from foreword.contracts.fields import validating
from foreword.transfer.files import Entry
from foreword.transfer.formats.turns import UPLOADS_LEFT_OUT, Json, branch, call, document, result
from foreword.transfer.transcripts import Transcript, role_of

_UNSPOKEN = {"thoughts", "reasoning_recap", "user_editable_context", "model_editable_context"}
# Citations and cards are marked with private-use characters. An entity's card stands for its name.
_MARKUP = re.compile(
    '\ue200(?:entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)")?[^\ue200\ue201]*\ue201|[\ue203-\ue206]'
    r"|【[\d:]+†[^【】]*】|:contentReference\[oaicite:\d+\]\{index=\d+\}"  # older citations
)


class Author(BaseModel):
    role: str


class Content(BaseModel):
    content_type: str = "text"
    parts: list[str | Json | None] | None = None
    text: str | None = None
    result: str | None = None


class Message(BaseModel):
    author: Author
    content: Content | None = None
    create_time: float | str | None = None
    recipient: str | None = None
    metadata: Json | None = None


class Node(BaseModel):
    parent: str | None = None
    message: Message | None = None


class Conversation(BaseModel):
    conversation_id: str | None = None
    id: str | None = None
    create_time: float | str | None = None
    current_node: str | None = None
    mapping: dict[str, Node]


def lines(entry: Entry, transcript: Transcript) -> Iterator[Entry]:
    with validating(entry.place):
        chat = Conversation.model_validate(entry.value)
    times = transcript.times
    at = times.read(chat.create_time, f"{entry.place}: create_time")
    parents = {id: node.parent for id, node in chat.mapping.items()}
    leaf = chat.current_node if chat.current_node in parents else _newest_leaf(chat)
    path = branch(parents, leaf, entry.place)
    session = chat.conversation_id or chat.id or transcript.session or "".join(path[1:2] or path)
    last_call = None
    for id in path:
        if message := chat.mapping[id].message:
            place = f"{entry.place}, message {id}"
            at = times.read(message.create_time, f"{place}: create_time") or at
            if turn := _turn(id, message, last_call, transcript.notes):
                last_call = id if "tool_calls" in turn else last_call
                yield Entry(place, turn | {"session_id": session, "id": id, "at": at})


def _newest_leaf(chat: Conversation) -> str | None:
    def written(id: str) -> float:
        message = chat.mapping[id].message
        return message.create_time if message and isinstance(message.create_time, float) else 0

    inner = {node.parent for node in chat.mapping.values()}
    return max((id for id in reversed(chat.mapping) if id not in inner), key=written, default=None)


def _turn(id: str, message: Message, last_call: str | None, notes: set[str]) -> Json | None:
    role, content = role_of(message.author.role), message.content
    if not content or content.content_type in _UNSPOKEN:
        return None
    text = _text(content, notes)
    if role == "assistant" and message.recipient not in (None, "all"):
        return call(id, str(message.recipient), text)
    if not text.strip():
        return None
    if role == "tool":
        return result(last_call or id, text, content.content_type == "system_error")
    if (message.metadata or {}).get("is_visually_hidden_from_conversation"):
        return None
    if role == "user" and content.content_type not in ("text", "multimodal_text"):
        return {"role": role, "content": [document(text)]}  # what an application shared
    return {"role": role, "content": _MARKUP.sub(r"\1", text)}


def _text(content: Content, notes: set[str]) -> str:
    texts = [content.text, content.result]
    for part in content.parts or []:
        if not isinstance(part, dict):
            texts.append(part)
        elif isinstance(part.get("text"), str):  # the transcript of speech
            texts.append(part["text"])
        else:
            notes.add(UPLOADS_LEFT_OUT)
    return "\n".join(filter(None, texts))

"""Turns whatever an application holds into messages, each with its id before the first try."""

import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from foreword.client.wire import plain
from foreword.contracts.formats import Format, is_item
from foreword.errors import Invalid


class SdkObject(Protocol):
    """A reply, a message, an item or a content block from an SDK."""

    def model_dump(self) -> Any: ...


Item = Mapping[str, Any] | SdkObject
Turns = str | Item | Sequence[Item]
Role = Literal["user", "assistant"]
_OF_A_REPLY = ("id", "type", "object", "role", "content", "choices", "output", "stop_reason", "usage")


def as_messages(turns: Turns, role: Role | None = None) -> list[dict[str, Any]]:
    if isinstance(turns, str):
        return [_named({"role": role or "user", "content": turns})]
    items = list(turns) if isinstance(turns, Sequence) else [turns]
    fields = [_fields(item) for item in items]
    if any(map(_is_message, fields)) or not fields:
        if all(_is_message(each) or "type" in each for each in fields):
            return [_named(each) for each in fields]
    elif all("type" in each for each in fields):
        # The SDK makes objects only of what the model wrote.
        by_model = any(not isinstance(item, Mapping) or item["type"] == "tool_use" for item in items)
        return [_named({"role": role or ("assistant" if by_model else "user"), "content": fields})]
    raise Invalid("messages: give either messages, each with a role, or blocks, each with a type")


def _is_message(fields: Mapping[str, Any]) -> bool:
    return "role" in fields or _is_reply(fields) or is_item(fields)


def _is_reply(fields: Mapping[str, Any]) -> bool:
    of_anthropic = fields.get("type") == "message" and ("usage" in fields or "stop_reason" in fields)
    return of_anthropic or "choices" in fields or fields.get("object") == "response"


def _fields(item: Any) -> dict[str, Any]:
    if not isinstance(item, Mapping) and not hasattr(item, "model_dump"):
        raise Invalid(f"messages: a value of type {type(item).__name__} is neither a message nor a block")
    fields: dict[str, Any] = dict(item) if isinstance(item, Mapping) else plain(item)
    if not _is_reply(fields):
        return fields
    if "content" in fields and not isinstance(item, Mapping):
        # Encoded one by one, since each block knows which of its fields are the SDK's own.
        fields["content"] = item.content
    return {name: fields[name] for name in _OF_A_REPLY if name in fields}


def _named(fields: dict[str, Any]) -> dict[str, Any]:
    """An item's `id` is the API's own, so one that has none is named by `message_id`."""
    if fields.get("id") is not None or fields.get("message_id") is not None:
        return fields
    return fields | {"message_id" if "type" in fields else "id": uuid.uuid4().hex}


class Call(NamedTuple):
    format: Format
    id: str
    name: str
    input: Any

    def result(self, content: str, is_error: bool) -> dict[str, Any]:
        if self.format == "openai-chat":
            return {"role": "tool", "tool_call_id": self.id, "content": content}
        if self.format == "openai-responses":
            return {"type": "function_call_output", "call_id": self.id, "output": content}
        return {"type": "tool_result", "tool_use_id": self.id, "content": content, "is_error": is_error}


def read_call(block: Item) -> Call | None:
    match block if isinstance(block, Mapping) else plain(block):
        case {"type": "tool_use", "id": id, "name": name, "input": given}:
            return Call("anthropic", id, name, given)
        case {"id": id, "function": {"name": name, "arguments": arguments}}:
            return Call("openai-chat", id, name, _parsed(arguments))
        case {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}:
            return Call("openai-responses", id, name, _parsed(arguments))
    return None


def _parsed(arguments: str) -> Any:
    """Broken arguments go to the service as they are, which words the error for the model."""
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments

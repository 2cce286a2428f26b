"""Turns whatever an application holds into messages, each with its id before the first try."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

from foreword.client.wire import plain
from foreword.errors import Invalid


class SdkObject(Protocol):
    """A message or a content block from an SDK."""

    def model_dump(self) -> Any: ...


Item = Mapping[str, Any] | SdkObject
Turns = str | Item | Sequence[Item]
Role = Literal["user", "assistant"]


def as_messages(turns: Turns, role: Role | None = None) -> list[dict[str, Any]]:
    if isinstance(turns, str):
        return [_message({"role": role or "user", "content": turns})]
    items = list(turns) if isinstance(turns, Sequence) else [turns]
    fields = [_fields(item) for item in items]
    if all("role" in each for each in fields):
        return [_message(each) for each in fields]
    if not all("type" in each and "role" not in each for each in fields):
        raise Invalid("messages: give either messages, each with a role, or blocks, each with a type")
    # The SDK makes objects only of what the model wrote.
    by_model = any(not isinstance(item, Mapping) or item["type"] == "tool_use" for item in items)
    return [_message({"role": role or ("assistant" if by_model else "user"), "content": fields})]


def _fields(item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return dict(item)
    if not hasattr(item, "model_dump"):
        raise Invalid(f"messages: a value of type {type(item).__name__} is neither a message nor a block")
    fields: dict[str, Any] = plain(item)
    # Blocks are encoded one by one, since each knows which of its fields are the SDK's own.
    return fields | {"content": item.content} if fields.get("type") == "message" else fields


def _message(fields: dict[str, Any]) -> dict[str, Any]:
    if fields.get("type") == "message":  # a reply of the Messages API
        fields = {name: fields.get(name) for name in ("id", "role", "content", "usage")}
    return fields if fields.get("id") is not None else fields | {"id": uuid.uuid4().hex}

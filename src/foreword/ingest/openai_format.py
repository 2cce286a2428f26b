"""Turns a message in OpenAI's chat format into Foreword's, whose content is Anthropic's blocks.

The input is untrusted JSON. What is malformed raises ValueError, naming the field and quoting no value.
"""

import base64
import json
import math
from typing import Any
from urllib.parse import unquote_to_bytes

Json = dict[str, Any]

_OPENAI_KEYS = {"tool_calls", "tool_call_id", "refusal", "annotations", "audio", "function_call"}
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_MAX_ARGUMENT_DEPTH = 32


def from_openai(message: Json) -> Json:
    """A message in Foreword's format, or with an unknown role, comes back as it is."""
    role = _object(message, "message").get("role")
    if role not in ("user", "assistant", "system", "developer", "tool"):
        return message
    if message.get("function_call"):
        raise ValueError("function_call has no id to pair a result with: use tool_calls")
    if message.get("tool_calls") and role != "assistant":
        raise ValueError("tool_calls can only be in an assistant message")
    if message.get("tool_call_id") and role != "tool":
        raise ValueError("tool_call_id can only be in a tool message")

    # Annotations go too: they only point at places in the text.
    kept = {key: value for key, value in message.items() if key not in _OPENAI_KEYS}
    content = _content(message.get("content"))
    if role == "tool":
        call_id = _string(message.get("tool_call_id"), "tool_call_id")
        result: Json = {"type": "tool_result", "tool_use_id": call_id}
        if blocks := _as_blocks(content):
            result["content"] = content if isinstance(content, str) else blocks
        return kept | {"role": "user", "content": [result]}
    if extra := _blocks_beside_content(message):
        content = _as_blocks(content) + extra
    elif content is None:
        raise ValueError("content is required in a message that has no tool_calls and no refusal")
    return kept | {"role": "system" if role == "developer" else role, "content": content}


def _content(content: object) -> str | list[Json] | None:
    if content is None or isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise ValueError("content must be a string or a list")
    return [_block(part, f"content[{i}]") for i, part in enumerate(content)]


def _as_blocks(content: str | list[Json] | None) -> list[Json]:
    """Without blank text, which OpenAI's clients put beside tool calls and Anthropic refuses."""
    blocks = [_text(content)] if isinstance(content, str) else content or []
    return [b for b in blocks if not (isinstance(b.get("text"), str) and not b["text"].strip())]


def _blocks_beside_content(message: Json) -> list[Json]:
    blocks = []
    if message.get("audio"):
        transcript = _object(message["audio"], "audio").get("transcript")
        blocks.append(_text(_string(transcript, "audio.transcript")))
    if message.get("refusal"):
        blocks.append(_text(_string(message["refusal"], "refusal")))
    calls = message.get("tool_calls")
    if not isinstance(calls, list | None):
        raise ValueError("tool_calls must be a list")
    return blocks + [_tool_use(call, f"tool_calls[{i}]") for i, call in enumerate(calls or [])]


def _block(value: object, field: str) -> Json:
    part = _object(value, field)
    match part.get("type"):
        case "refusal":
            return _text(_string(part.get("refusal"), f"{field}.refusal"))
        case "image_url":
            return _image(part.get("image_url"), f"{field}.image_url")
        case "file":
            return _document(_object(part.get("file"), f"{field}.file"), f"{field}.file")
        case "input_audio":
            raise ValueError(f"{field} is audio, which Claude cannot read: send its transcript")
        case _:
            return part


def _tool_use(value: object, field: str) -> Json:
    call = _object(value, field)
    kind, key = ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")
    tool = _object(call.get(kind), f"{field}.{kind}")
    return {
        "type": "tool_use",
        "id": _string(call.get("id"), f"{field}.id"),
        "name": _string(tool.get("name"), f"{field}.{kind}.name"),
        "input": _tool_input(tool.get(key), key),
    }


def _tool_input(given: object, key: str) -> Json:
    """Models do write broken arguments. Those are part of the conversation, so they are kept under `key`."""
    if given is None or given == "":
        return {}
    if not isinstance(given, str):
        return given if isinstance(given, dict) else {key: given}
    try:
        parsed = json.loads(given)
    except (ValueError, RecursionError):
        return {key: given}
    return parsed if isinstance(parsed, dict) and _storable(parsed, _MAX_ARGUMENT_DEPTH) else {key: given}


def _storable(value: object, depth: int) -> bool:
    """Python's parser lets through what JSON writers and databases refuse, such as NaN and NUL."""
    match value:
        case dict():
            return _storable([*value, *value.values()], depth)
        case list():
            return depth > 0 and all(_storable(item, depth - 1) for item in value)
        case str():
            return "\0" not in value and value.encode(errors="replace").decode() == value
        case int():
            return abs(value) < 2**63
        case float():
            return math.isfinite(value)
    return True


def _image(image: object, field: str) -> Json:
    if not isinstance(image, str):
        image, field = _object(image, field).get("url"), f"{field}.url"
    url = _string(image, field)
    if _is_http(url):
        return {"type": "image", "source": {"type": "url", "url": url}}
    media_type, data = _read_data_url(url, field)
    media_type = "image/jpeg" if media_type == "image/jpg" else media_type
    if media_type not in _IMAGE_TYPES:
        raise ValueError(f"{field} must be one of {', '.join(_IMAGE_TYPES)}")
    return {"type": "image", "source": _base64_source(media_type, data)}


def _document(file: Json, field: str) -> Json:
    if file.get("file_id") and not file.get("file_data"):
        raise ValueError(f"{field}.file_id names a file that only OpenAI can read: send file_data")
    block: Json = {"type": "document", "source": _file_source(file.get("file_data"), f"{field}.file_data")}
    if file.get("filename"):
        block["title"] = _string(file["filename"], f"{field}.filename")
    return block


def _file_source(value: object, field: str) -> Json:
    url = _string(value, field)
    if _is_http(url):
        return {"type": "url", "url": url}
    # OpenAI also takes a PDF as bare base64, which then begins with "%PDF" encoded.
    is_bare = url.startswith("JVBER")
    media_type, data = _read_data_url(f"data:application/pdf;base64,{url}" if is_bare else url, field)
    if media_type == "application/pdf":
        return _base64_source(media_type, data)
    try:
        return {"type": "text", "media_type": "text/plain", "data": data.decode("utf-8-sig")}
    except UnicodeDecodeError:
        raise ValueError(f"{field} must be a PDF or UTF-8 text") from None


def _read_data_url(url: str, field: str) -> tuple[str, bytes]:
    header, comma, payload = url.partition(",")
    header = header.lower()
    if not header.startswith("data:") or not comma:
        raise ValueError(f"{field} must be an http, https or data URL")
    try:
        data = unquote_to_bytes(payload)
        if header.endswith(";base64"):
            data = base64.b64decode(b"".join(data.split()), validate=True)
    except ValueError:
        raise ValueError(f"{field} is a data URL whose data cannot be decoded") from None
    if not data:
        raise ValueError(f"{field} is a data URL with no data")
    return header.removeprefix("data:").partition(";")[0], data


def _is_http(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def _base64_source(media_type: str, data: bytes) -> Json:
    return {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _object(value: object, field: str) -> Json:
    if not isinstance(value, dict):
        raise ValueError(f"{field} must be an object")
    return value


def _string(value: object, field: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{field} must be a non-empty string")
    return value

"""Reading the parts of a message's content, in any format, as stored blocks.

The input is untrusted JSON. What is malformed raises ValueError, naming the field and quoting no value.
"""

import base64
import json
from urllib.parse import unquote_to_bytes

from foreword.contracts.fields import MAX_DEPTH, storable
from foreword.contracts.formats import Format, is_item
from foreword.providers.base import Json
from foreword.text.content import NATIVE, Block, Content, blocks_of, text_block

CHAT: Format = "openai-chat"
RESPONSES: Format = "openai-responses"

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_ANTHROPIC_TYPES = {"text", "image", "document", "search_result", "thinking", "redacted_thinking"}
_ANTHROPIC_TYPES |= {"container_upload", "tool_reference", "browser_state", "compaction", "fallback"}
_ANTHROPIC_TYPES |= {"tool_addition", "tool_removal", "mcp_tool_listing"}
_OTHERS_TYPES = ("reasoning", "refusal", "file", "source", "audio", "video")


class _Unreadable(ValueError):
    """Well formed, but of a kind that only its own provider may know."""


def is_foreign(block: Block) -> bool:
    """Whether the block's type is plainly not one of Anthropic's, present or future."""
    kind = block["type"]
    others = kind.startswith((NATIVE, "input_", "output_")) or kind.endswith("_url") or "-" in kind
    return others or kind in _OTHERS_TYPES or is_item(block)


def native_block(kind: str, format: str, fields: Json) -> Block:
    return {"type": kind, NATIVE: {format: fields}}


def with_native(block: Block, format: Format, given: Json, *names: str) -> Block:
    """The block with those of the named fields that are set, for that provider alone."""
    fields = {name: given[name] for name in names if given.get(name) is not None}
    return block | {NATIVE: {format: fields}} if fields else block


def read_content(
    content: object, field: str, format: Format | None, *, reply: bool = False
) -> Content | None:
    """With no `format`, an unknown type is taken for Anthropic's in a reply, and refused elsewhere."""
    if content is None or isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise ValueError(f"{field} must be a string or a list")
    blocks = []
    for number, value in enumerate(content):
        part = need_object(value, f"{field}[{number}]")
        try:
            blocks.append(_block(part, f"{field}[{number}]", format, reply))
        except _Unreadable:
            try:
                storable(part)
            except ValueError as error:
                raise ValueError(f"{field}[{number}] {error}") from None
            if format in (None, "anthropic"):
                raise
            blocks.append(native_block("native_part", format, part))
    return blocks


def without_blanks(content: Content | None) -> list[Block]:
    """OpenAI's clients put blank text beside tool calls, and Anthropic refuses it."""
    blocks = blocks_of(content or [])
    return [b for b in blocks if not (isinstance(b.get("text"), str) and not b["text"].strip())]


def tool_use(id: str, name: str, given: object, key: str = "arguments") -> Block:
    return {"type": "tool_use", "id": id, "name": name, "input": _tool_input(given, key)}


def tool_result(id: str, given: object, field: str, format: Format | None) -> Block:
    result: Block = {"type": "tool_result", "tool_use_id": id}
    content = read_content(given, field, format)
    if blocks := without_blanks(content):
        result["content"] = content if isinstance(content, str) else blocks
    return result


def function_call(item: Json, field: str) -> Block:
    """Of the Responses API, as is `function_output`."""
    key = "input" if item["type"] == "custom_tool_call" else "arguments"
    id, name = (need_string(item.get(each), f"{field}.{each}") for each in ("call_id", "name"))
    kept = ("id", "namespace", "caller", "async", *(["type"] if key == "input" else []))
    return with_native(tool_use(id, name, item.get(key), key), RESPONSES, item, *kept)


def function_output(item: Json, field: str) -> Block:
    id = need_string(item.get("call_id"), f"{field}.call_id")
    return tool_result(id, item.get("output"), f"{field}.output", RESPONSES)


def _block(part: Json, field: str, format: Format | None, reply: bool) -> Block:
    def string(name: str) -> str:
        return need_string(part.get(name), f"{field}.{name}")

    match string("type"):
        case "input_text" | "output_text":
            if not isinstance(part.get("text"), str):
                raise ValueError(f"{field}.text must be a string")
            return text_block(part["text"])
        case "refusal":
            return text_block(string("refusal"))
        case "image_url":
            image = part.get("image_url")
            if isinstance(image, str):
                return _image(image, f"{field}.image_url")
            image = need_object(image, f"{field}.image_url")
            return _detailed(_image(image.get("url"), f"{field}.image_url.url"), CHAT, image)
        case "input_image" | "input_file" if part.get("file_id"):
            return native_block("native_part", RESPONSES, part)
        case "input_image":
            return _detailed(_image(part.get("image_url"), f"{field}.image_url"), RESPONSES, part)
        case "input_file":
            return _document(part | {"file_data": part.get("file_data") or part.get("file_url")}, field)
        case "file":
            file = need_object(part.get("file"), f"{field}.file")
            if file.get("file_id") and not file.get("file_data"):
                return native_block("native_part", CHAT, part)
            return _document(file, f"{field}.file")
        case "input_audio":
            if not (part.get("input_audio") or part.get("audio_url") or part.get("file_id")):
                raise ValueError(f"{field} holds no audio")
            return native_block("native_part", format or (CHAT if "input_audio" in part else RESPONSES), part)
        case "function_call" | "custom_tool_call":
            return function_call(part, field)
        case "function_call_output" | "custom_tool_call_output":
            return function_output(part, field)
        # Vercel's AI SDK:
        case "tool-call":
            return tool_use(string("toolCallId"), string("toolName"), part.get("input", part.get("args")))
        case "tool-result":
            return _vercel_result(string("toolCallId"), part.get("output", part.get("result")))
        case "reasoning":  # with no signature that a provider would take
            return native_block("native_reasoning", "other", part)
        case "tool_result" if isinstance(part.get("content"), list):
            return part | {"content": read_content(part["content"], f"{field}.content", format)}
        case kind if not _is_stored_as_is(part, kind, format, reply):
            raise _Unreadable(
                f"{field} has a type that is not understood: if a model's API takes it, give `format`"
            )
    return part


def _is_stored_as_is(part: Json, kind: str, format: Format | None, reply: bool) -> bool:
    if kind in _ANTHROPIC_TYPES or kind.startswith(NATIVE) or kind.endswith(("tool_use", "tool_result")):
        return True
    return not is_foreign(part) and (format == "anthropic" or (format is None and reply))


def _vercel_result(id: str, output: object) -> Block:
    failed = False
    match output:
        case {"type": str(kind), "value": value}:
            output, failed = value, kind.startswith("error")
    words = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    result = {"type": "tool_result", "tool_use_id": id, "content": words}
    return result | {"is_error": True} if failed else result


def _tool_input(given: object, key: str) -> Json:
    """Models do write broken arguments. Those are part of the conversation, so they are kept under `key`."""
    if given is None or given == "":
        return {}
    if not isinstance(given, str):
        return given if isinstance(given, dict) else {key: given}
    try:
        parsed = storable(json.loads(given), MAX_DEPTH // 2)  # which leaves room for the blocks around it
    except (ValueError, RecursionError):
        return {key: given}
    return parsed if isinstance(parsed, dict) else {key: given}


def _detailed(image: Block, format: Format, given: Json) -> Block:
    return image if given.get("detail") == "auto" else with_native(image, format, given, "detail")


def _image(value: object, field: str) -> Block:
    url = need_string(value, field)
    if _is_http(url):
        return {"type": "image", "source": {"type": "url", "url": url}}
    media_type, data = _read_data_url(url, field)
    media_type = "image/jpeg" if media_type == "image/jpg" else media_type
    if media_type not in _IMAGE_TYPES:
        raise _Unreadable(f"{field} must be one of {', '.join(_IMAGE_TYPES)}")
    return {"type": "image", "source": _base64_source(media_type, data)}


def _document(file: Json, field: str) -> Block:
    block: Json = {"type": "document", "source": _file_source(file.get("file_data"), f"{field}.file_data")}
    if file.get("filename"):
        block["title"] = need_string(file["filename"], f"{field}.filename")
    return block


def _file_source(value: object, field: str) -> Json:
    url = need_string(value, field)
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
        raise _Unreadable(f"{field} must be a PDF or UTF-8 text") from None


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


def need_object(value: object, field: str) -> Json:
    if not isinstance(value, dict):
        raise ValueError(f"{field} must be an object")
    return value


def need_string(value: object, field: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{field} must be a non-empty string")
    return value

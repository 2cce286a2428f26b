"""Reading messages, items and whole replies of any format as stored messages, whose content is blocks."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from foreword.contracts.formats import Format, is_item
from foreword.providers.base import Json
from foreword.providers.openai_base import usage_of
from foreword.providers.parts import (
    CHAT,
    RESPONSES,
    function_call,
    function_output,
    native_block,
    need_object,
    need_string,
    read_content,
    tool_result,
    tool_use,
    with_native,
    without_blanks,
)
from foreword.text.content import (
    NATIVE,
    PAUSED,
    SERVER_CALLS,
    THINKING,
    Block,
    Content,
    blocks_of,
    server_call_of,
    text_block,
)
from foreword.text.digests import digest

_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_details")  # of servers like OpenAI's
# Annotations only point at places in the text, and `parsed` is the SDK's own.
_CHAT_KEYS = {"tool_calls", "tool_call_id", "refusal", "annotations", "audio", "function_call", "parsed"}
_CHAT_KEYS |= set(_REASONING_KEYS)
_NULLABLE = ("result", "code", "outputs")  # fields that an item must have even when they are null
_NOT_ESSENTIAL = (NATIVE, PAUSED, "citations", "cache_control", "caller", "parsed_output")
UNIQUE_ID_CHARS = 20


class BadEntry(ValueError):
    def __init__(self, position: int, problem: ValueError) -> None:
        super().__init__(f"entry {position}: {problem}")
        self.position, self.problem = position, problem


def read_messages(entries: Sequence[Any], format: Format | None = None) -> list[Json]:
    """The items of one reply become one message."""
    messages: list[Json] = []
    reply_is_open = False
    for number, given in enumerate(entries):
        try:
            entry = need_object(given, "message")
            if _is_plain(entry) and not (reply_is_open and entry["role"] == "assistant"):
                messages.append(entry.copy())
                reply_is_open = format == RESPONSES and entry["role"] == "assistant"
            elif (whole := _read_reply(entry)) is not None:
                messages += whole
                reply_is_open = False
            elif is_item(entry) or entry.get("type") == "message" or format == RESPONSES:
                message = _read_item(entry)
                if reply_is_open and message["role"] == "assistant":
                    reply = messages[-1]
                    reply["content"] = blocks_of(reply["content"]) + blocks_of(message["content"])
                else:
                    messages.append(message)
                reply_is_open = message["role"] == "assistant"
            else:
                messages.append(read_message(entry, format))
                reply_is_open = False
        except ValueError as error:
            raise BadEntry(number, error) from None
    return messages


def _is_plain(entry: Json) -> bool:
    """A role and a string are the same in every format. Most of a resent history is only that."""
    return (
        len(entry) == 2
        and isinstance(entry.get("content"), str)
        and entry.get("role") in ("user", "assistant")
    )


def read_message(message: Json, format: Format | None = None) -> Json:
    """One of Anthropic's or of Chat Completions. One with an unknown role comes back as it is."""
    role = need_object(message, "message").get("role")
    if role not in ("user", "assistant", "system", "developer", "tool"):
        return message
    if message.get("function_call"):
        raise ValueError("function_call has no id to pair a result with: use tool_calls")
    if message.get("tool_calls") and role != "assistant":
        raise ValueError("tool_calls can only be in an assistant message")
    if message.get("tool_call_id") and role != "tool":
        raise ValueError("tool_call_id can only be in a tool message")
    kept = {key: value for key, value in message.items() if key not in _CHAT_KEYS}
    if isinstance(kept.get("usage"), dict):
        kept["usage"] = _usage(kept["usage"])
    if role == "tool":
        return kept | {"role": "user", "content": _tool_results(message, format)}
    content = read_content(message.get("content"), "content", format, reply=role == "assistant")
    reasoning = {key: message[key] for key in _REASONING_KEYS if message.get(key) and role == "assistant"}
    before = [native_block("native_reasoning", CHAT, reasoning)] if reasoning else []
    after = _after_content(message)
    if before or after:
        content = before + without_blanks(content) + after
    elif content is None:
        raise ValueError("content is required in a message that has no tool_calls and no refusal")
    return kept | {"role": "system" if role == "developer" else role, "content": content}


def essence(content: Content) -> list[Block]:
    """What is the same in a message however a client has kept it and sends it back."""
    kept = []
    for given in without_blanks(content):
        if given["type"] == "text":
            kept.append(text_block(given["text"]))
        elif given["type"] not in THINKING:
            dropped = () if given["type"].startswith(NATIVE) else _NOT_ESSENTIAL
            block = {name: value for name, value in given.items() if value and name not in dropped}
            if block["type"] == "tool_result" and isinstance(block.get("content"), str | list):
                block["content"] = essence(block["content"])
            kept.append(block)
    return kept


def _tool_results(message: Json, format: Format | None) -> list[Block]:
    match message.get("content"):
        case [{"type": "tool-result"}, *_] as parts:  # Vercel's, each with its own id
            return without_blanks(read_content(parts, "content", format))
    id = need_string(message.get("tool_call_id"), "tool_call_id")
    return [tool_result(id, message.get("content"), "content", format)]


def _after_content(message: Json) -> list[Block]:
    blocks = []
    if message.get("audio"):
        transcript = need_object(message["audio"], "audio").get("transcript")
        blocks.append(text_block(need_string(transcript, "audio.transcript")))
    if message.get("refusal"):
        blocks.append(text_block(need_string(message["refusal"], "refusal")))
    calls = message.get("tool_calls")
    if not isinstance(calls, list | None):
        raise ValueError("tool_calls must be a list")
    return blocks + [_tool_call(call, f"tool_calls[{i}]") for i, call in enumerate(calls or [])]


def _tool_call(value: object, field: str) -> Block:
    call = need_object(value, field)
    kind, key = ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")
    tool = need_object(call.get(kind), f"{field}.{kind}")
    id = need_string(call.get("id"), f"{field}.id")
    name = need_string(tool.get("name"), f"{field}.{kind}.name")
    # Gemini signs its reasoning in `extra_content`, and wants it back.
    kept = ("extra_content", *(["type"] if kind == "custom" else []))
    return with_native(tool_use(id, name, tool.get(key), key), CHAT, call, *kept)


def _read_item(given: Json) -> Json:
    """An item of the Responses API. Its `message_id`, or else its `id`, names the stored message."""
    item = {name: value for name, value in given.items() if name not in ("message_id", "created_by")}
    id = given.get("message_id") or given.get("id")
    if item.get("type", "message") != "message" or "role" not in item:
        role, block = _item_block(item)
        return {"role": role, "content": [block]} | ({"id": id} if id else {})
    fields = {name: value for name, value in item.items() if name not in ("type", "status", "phase", "id")}
    message = read_message(fields | ({"id": id} if id else {}), RESPONSES)
    if item["role"] == "assistant" and (item.get("id") or item.get("phase")):
        own = (
            with_native(b, RESPONSES, item, "id", "phase") if b["type"] == "text" else b
            for b in blocks_of(message["content"])
        )
        message["content"] = list(own)
    return message


def _item_block(given: Json) -> tuple[str, Block]:
    item = {name: value for name, value in given.items() if value is not None or name in _NULLABLE}
    kind = need_string(item.get("type", "item_reference" if list(item) == ["id"] else None), "role or type")
    if kind in ("function_call", "custom_tool_call"):
        return "assistant", function_call(item, kind)
    if kind in ("function_call_output", "custom_tool_call_output"):
        return "user", function_output(item, kind)
    if kind == "reasoning":
        return "assistant", native_block("native_reasoning", RESPONSES, item)
    id = item.get("id" if kind == "local_shell_call_output" else "call_id")
    if isinstance(id, str) and kind.endswith("_call"):  # a built-in tool, such as the shell
        frame = ("type", "id", "status", "caller")
        arguments = {name: value for name, value in item.items() if name not in (*frame, "call_id")}
        return "assistant", with_native(tool_use(id, kind, arguments), RESPONSES, item, *frame)
    if isinstance(id, str) and kind.endswith("_output") and kind != "program_output":
        return "user", tool_result(id, _words_of(item), "output", RESPONSES) | {NATIVE: {RESPONSES: item}}
    by_user = kind in ("mcp_approval_response", "compaction_trigger") or "role" in item
    return "user" if by_user else "assistant", native_block("native_item", RESPONSES, item | {"type": kind})


def _words_of(item: Json) -> str:
    """A built-in tool's output, for search and for other providers."""
    if item["type"] == "computer_call_output":
        return "[a screenshot]"
    output = item.get("output", item.get("status", ""))
    try:
        return output if isinstance(output, str) else orjson.dumps(output).decode()
    except orjson.JSONEncodeError:
        raise ValueError("output cannot be stored as JSON") from None


def _read_reply(reply: Json) -> list[Json] | None:
    """The messages in the whole body of a reply, or None if this is not one."""
    id = reply.get("id")
    match reply:
        case {"type": "message", "stop_reason": "schema_enforcement_failed"}:
            return []  # the API says to discard it
        case {"type": "message"} if reply.keys() & {"stop_reason", "usage", "model"}:
            messages = [read_message({name: reply.get(name) for name in ("role", "content")}, "anthropic")]
            if reply.get("stop_reason") == "pause_turn":
                _mark_paused(messages[0]["content"])
        case {"choices": [{"message": dict(first)}, *_]}:
            fields = {key: value for key, value in first.items() if key in _CHAT_KEYS}
            messages = [
                read_message(fields | {"role": "assistant", "content": first.get("content") or ""}, CHAT)
            ]
            if isinstance(id, str) and len(id) < UNIQUE_ID_CHARS:  # some local servers count to a thousand
                id += "-" + digest(repr(reply))[:12]
        case {"choices": _}:
            raise ValueError("choices must hold a whole message: gather a stream's chunks first")
        case {"object": "response", "output": list(output)}:
            messages = read_messages(output, RESPONSES)
        case _:
            return None
    return list(_named(messages, id or reply.get("message_id"), reply.get("usage")))


def _named(messages: list[Json], id: object, usage: object) -> Iterator[Json]:
    for number, message in enumerate(messages):
        named = {"id": f"{id}.{number}" if number else id} if id else {}
        yield message | named | ({"usage": _usage(usage)} if isinstance(usage, dict) and not number else {})


def _mark_paused(content: object) -> None:
    if isinstance(content, list) and any(b["type"] in SERVER_CALLS or server_call_of(b) for b in content):
        content[-1] = content[-1] | {PAUSED: True}


def _usage(usage: Json) -> Json:
    if "prompt_tokens" in usage:
        return usage_of(usage["prompt_tokens"], usage.get("prompt_tokens_details"))
    if "input_tokens_details" in usage:
        return usage_of(usage.get("input_tokens"), usage["input_tokens_details"])
    return usage

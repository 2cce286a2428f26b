"""What the Messages API refuses with a 400. `validate(request)` needs no server."""

import json
import re
from functools import cache
from itertools import groupby
from typing import Literal, Required, get_args, get_origin, get_type_hints

from anthropic import types
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from tests.standins.prompt import as_blocks, breakpoints, digest, extend, is_thinking, parts

_ONLY_IN = {
    "thinking": "assistant",
    "redacted_thinking": "assistant",
    "tool_use": "assistant",
    "tool_result": "user",
    "image": "user",
    "document": "user",
}
_RESULT_BLOCKS = types.tool_result_block_param.Content
_SOURCES = {"image": types.image_block_param.Source, "document": types.document_block_param.Source}


class Refused(Exception):
    """The API would answer 400 with this message."""


def validate(request):
    """Raise Refused unless the API would accept this request body."""
    _check_parameters(request)
    _check_tools(request.get("tools", []))
    if request.get("system"):
        _check_content(request["system"], "system", "system", types.TextBlockParam)
    _check_messages(request["messages"])
    _check_turns(request["messages"])
    found = parts(request)
    _check_breakpoints(request, found)
    _check_thinking(found)
    if output_format := (request.get("output_config") or {}).get("format"):
        _check_fields(output_format, types.JSONOutputFormatParam, "output_config.format")
        _check_schema(output_format["schema"])


def signature(prefix, thinking):
    """Binds a thinking block to its own text and to the digest of everything before it."""
    return f"{digest(thinking)}.{prefix}"


def _require(holds, path, problem):
    if not holds:
        raise Refused(f"{path}: {problem}")


@cache
def _fields(shape):
    """Name -> (required, type), from the SDK's own description of a request."""
    return {
        name: (True, get_args(hint)[0]) if get_origin(hint) is Required else (False, hint)
        for name, hint in get_type_hints(shape, include_extras=True).items()
    }


def _check_fields(value, shape, path):
    _require(isinstance(value, dict), path, "Input should be a valid dictionary")
    fields = _fields(shape)
    for name in value:
        _require(name in fields, f"{path}.{name}", "Extra inputs are not permitted")
    for name, (required, hint) in fields.items():
        where = f"{path}.{name}"
        if name not in value:
            _require(not required, where, "Field required")
        elif get_origin(hint) is Literal:
            _require(value[name] in get_args(hint), where, f"Input should be one of {get_args(hint)}")
        elif (plain := get_origin(hint) or hint) in (str, bool, int, dict):
            _require(isinstance(value[name], plain), where, f"Input should be a valid {plain.__name__}")
    if value.get("cache_control") is not None:
        _check_fields(value["cache_control"], types.CacheControlEphemeralParam, f"{path}.cache_control")


def _check_variant(value, union, path):
    _require(isinstance(value, dict), path, "Input should be a valid dictionary")
    for shape in get_args(union) or [union]:
        if "type" in _fields(shape) and value.get("type") in get_args(_fields(shape)["type"][1]):
            return _check_fields(value, shape, path)
    raise Refused(f"{path}.type: Input does not match any of the expected tags")


def _check_parameters(request):
    _require(isinstance(request, dict), "body", "Input should be a valid dictionary")
    try:
        json.dumps(request, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        raise Refused("body: The request body is not valid JSON") from None
    _check_fields(request | {"stream": True}, MessageCreateParamsStreaming, "body")
    _require(request["max_tokens"] >= 0, "max_tokens", "Input should be greater than or equal to 0")
    if "thinking" in request:
        _check_variant(request["thinking"], types.ThinkingConfigParam, "thinking")
        _require("budget_tokens" not in request["thinking"], "thinking.budget_tokens", "not supported")
        always_thinks = re.search("(sonnet|opus)-5-5|fable", request["model"])
        stops = request["thinking"]["type"] == "disabled"
        _require(not (stops and always_thinks), "thinking.type.disabled", "not supported for this model")
    if "output_config" in request:
        too_old = re.search("(haiku|sonnet)-4-5", request["model"])
        asks = "effort" in request["output_config"]
        _require(not (asks and too_old), "output_config.effort", "not supported for this model")
        _check_fields(request["output_config"], types.OutputConfigParam, "output_config")
    if "tool_choice" in request:
        _check_variant(request["tool_choice"], types.ToolChoiceParam, "tool_choice")
        forced = request["tool_choice"]["type"] in ("any", "tool")
        unable = re.search("(sonnet|opus)-5-5", request["model"])
        _require(not (forced and unable), "tool_choice", "forced tool use is not supported by this model")


def _check_tools(tools):
    _require(isinstance(tools, list), "tools", "Input should be a valid list")
    for i, tool in enumerate(tools):
        _require(isinstance(tool, dict), f"tools.{i}", "Input should be a valid dictionary")
        if tool.get("type") in (None, "custom"):
            _check_fields(tool, types.ToolParam, f"tools.{i}")
            _require(re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]), f"tools.{i}.name", "bad pattern")
            schema = tool["input_schema"]
            is_object = isinstance(schema, dict) and schema.get("type") == "object"
            _require(is_object, f"tools.{i}.input_schema.type", "Input should be 'object'")
    names = [tool["name"] for tool in tools if "name" in tool]
    _require(len(names) == len(set(names)), "tools", "Tool names must be unique")
    _require(sum(bool(tool.get("strict")) for tool in tools) <= 20, "tools", "too many strict tools")


def _check_messages(messages):
    _require(isinstance(messages, list) and messages, "messages", "at least one message is required")
    for i, message in enumerate(messages):
        path = f"messages.{i}"
        _require(isinstance(message, dict), path, "Input should be a valid dictionary")
        for name in message:
            _require(name in ("role", "content"), f"{path}.{name}", "Extra inputs are not permitted")
        role = message.get("role")
        _require(role in ("user", "assistant", "system"), f"{path}.role", "Unexpected role")
        _require(message.get("content"), path, "all messages must have non-empty content")
        allowed = types.TextBlockParam if role == "system" else types.ContentBlockParam
        _check_content(message["content"], f"{path}.content", role, allowed)


def _check_content(content, path, role, allowed):
    _require(isinstance(content, str | list), path, "Input should be a valid list")
    for i, block in enumerate(as_blocks(content)):
        where = f"{path}.{i}"
        _check_variant(block, allowed, where)
        kind = block["type"]
        _require(_ONLY_IN.get(kind, role) == role, where, f"`{kind}` blocks cannot be in {role} messages")
        if kind == "text":
            _require(block["text"].strip(), where, "text content blocks must contain non-whitespace text")
        elif kind in _SOURCES:
            _check_variant(block["source"], _SOURCES[kind], f"{where}.source")
        elif kind in ("tool_use", "tool_result"):
            tool_id = block["id" if kind == "tool_use" else "tool_use_id"]
            _require(re.fullmatch(r"[a-zA-Z0-9_-]+", tool_id), where, "id should match '^[a-zA-Z0-9_-]+$'")
        if kind == "tool_result":
            _require(block.get("content") or not block.get("is_error"), where, "an error must have content")
            if block.get("content"):
                _check_content(block["content"], f"{where}.content", role, _RESULT_BLOCKS)


def _check_turns(messages):
    turns = []
    for role, run in groupby(enumerate(messages), lambda numbered: numbered[1]["role"]):
        numbers, merged = zip(*run, strict=True)
        blocks = [block for message in merged for block in as_blocks(message["content"])]
        turns.append((f"messages.{numbers[0]}", role, blocks))
    _require(turns[0][1] == "user", "messages.0", 'the first message must use the "user" role')
    _require(turns[-1][1] != "assistant", turns[-1][0], "this model does not support assistant prefill")

    seen, waiting, previous = set(), [], None
    for path, role, blocks in turns:
        _require(role != "system" or previous == "user", path, "a system message must follow a user turn")
        _require(previous != "system" or role == "assistant", path, "an assistant turn must follow system")
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        _require(len(results) == len(set(results)), path, "each `tool_use` must have a single result")
        _require(set(results) <= set(waiting), path, "unexpected `tool_use_id` found in `tool_result` blocks")
        _require(set(waiting) <= set(results), path, "`tool_use` ids were found without `tool_result` blocks")
        leading = all(block["type"] == "tool_result" for block in blocks[: len(results)])
        _require(leading, path, "`tool_result` blocks must come before any other content")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for tool_id in waiting:
            _require(tool_id not in seen, path, "`tool_use` ids must be unique")
            seen.add(tool_id)
        previous = role


def _check_breakpoints(request, found):
    ttls = [ttl for _, ttl in breakpoints(request, found)]
    _require(len(ttls) <= 4, "cache_control", f"A maximum of 4 blocks may have it. Found {len(ttls)}.")
    _require(ttls == sorted(ttls), "cache_control", "a ttl='1h' block must not come after a ttl='5m' block")


def _check_thinking(found):
    prefix = ""
    for part in found:
        if is_thinking(part.block):
            given = part.block.get("signature", part.block.get("data"))
            expected = signature(prefix, part.block.get("thinking"))
            unaltered = given.partition(".")[0] == expected.partition(".")[0]
            _require(unaltered, part.path, "Invalid `signature` in `thinking` block")
            _require(given == expected, part.path, "this block is bound to a different conversation")
        prefix = extend(prefix, part)


def _check_schema(schema):
    path = "output_config.format.schema"
    optional = unions = 0
    pending = [(schema, ())]
    while pending:
        node, through = pending.pop()
        if reference := node.get("$ref"):
            _require(reference not in through, path, "recursive schemas are not supported")
            pending.append((schema["$defs"][reference.rpartition("/")[2]], (*through, reference)))
        if node.get("type") == "object":
            _require(node.get("additionalProperties") is False, path, "additionalProperties must be false")
        _require(not {"minimum", "maximum"} & node.keys(), path, "numeric bounds are not supported")
        properties = node.get("properties", {})
        optional += len(properties.keys() - set(node.get("required", [])))
        unions += "anyOf" in node or isinstance(node.get("type"), list)
        children = [*properties.values(), *node.get("anyOf", []), node.get("items")]
        pending += [(child, through) for child in children if child]
    _require(optional <= 24, path, "too many optional parameters")
    _require(unions <= 16, path, "too many parameters with union types")

"""What the Messages API refuses with a 400. `validate(request)` needs no server."""

import json
import re
from collections import Counter
from functools import cache
from itertools import groupby
from typing import Literal, Required, get_args, get_origin, get_type_hints

from anthropic import types
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from tests.standins.prompt import as_blocks, breakpoints, digest, extend, inner_blocks, is_thinking, parts

_ONLY_IN = {
    "thinking": "assistant",
    "redacted_thinking": "assistant",
    "tool_use": "assistant",
    "tool_result": "user",
    "image": "user",
    "document": "user",
}
MAX_BYTES = 32_000_000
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
    _check_turns(request["messages"], request.get("tools", []))
    found = parts(request)
    _check_references(found)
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
        size = len(json.dumps(request, ensure_ascii=False, allow_nan=False).encode())
    except ValueError:
        raise Refused("body: The request body is not valid JSON") from None
    _require(size <= MAX_BYTES, "body", "Request exceeds the maximum allowed number of bytes")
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
        ends_well = not is_thinking(as_blocks(message["content"])[-1])
        _require(ends_well, path, "The final block in an assistant message cannot be `thinking`")


def _check_content(content, path, role, allowed):
    _require(isinstance(content, str | list), path, "Input should be a valid list")
    for i, block in enumerate(as_blocks(content)):
        where = f"{path}.{i}"
        _check_variant(block, allowed, where)
        kind = block["type"]
        _require(_ONLY_IN.get(kind, role) == role, where, f"`{kind}` blocks cannot be in {role} messages")
        if kind == "text":
            _require(block["text"].strip(), where, "text content blocks must contain non-whitespace text")
            for citation in block.get("citations") or []:
                _check_variant(citation, types.TextCitationParam, f"{where}.citations")
        elif kind in _SOURCES:
            _check_variant(block["source"], _SOURCES[kind], f"{where}.source")
        elif kind in ("tool_use", "tool_result"):
            tool_id = block["id" if kind == "tool_use" else "tool_use_id"]
            _require(re.fullmatch(r"[a-zA-Z0-9_-]+", tool_id), where, "id should match '^[a-zA-Z0-9_-]+$'")
        if kind == "tool_result":
            _require(block.get("content") or not block.get("is_error"), where, "an error must have content")
            _require(not {"status", "is_error"} <= block.keys(), where, "`status` excludes `is_error`")
            if block.get("content"):
                _check_content(block["content"], f"{where}.content", role, _RESULT_BLOCKS)


def _check_turns(messages, tools):
    turns = []
    for role, run in groupby(enumerate(messages), lambda numbered: numbered[1]["role"]):
        numbers, merged = zip(*run, strict=True)
        blocks = [block for message in merged for block in as_blocks(message["content"])]
        turns.append((f"messages.{numbers[0]}", role, blocks))
    _require(turns[0][1] == "user", "messages.0", 'the first message must use the "user" role')
    path, role, blocks = turns[-1]
    paused = any(block["type"] == "server_tool_use" for block in blocks)
    _require(role != "assistant" or paused, path, "this model does not support assistant prefill")
    _check_server_tools(turns)

    can_wait = any(tool.get("type") == "wait_20261101" for tool in tools)
    seen, waiting, running, previous = {}, [], set(), None
    for path, role, blocks in turns:
        _require(role != "system" or previous == "user", path, "a system message must follow a user turn")
        _require(previous != "system" or role == "assistant", path, "an assistant turn must follow system")
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        _require(len(results) == len(set(results)), path, "each `tool_use` must have a single result")
        _require(
            set(results) <= {*waiting, *running},
            path,
            "unexpected `tool_use_id` found in `tool_result` blocks",
        )
        _require(set(waiting) <= set(results), path, "`tool_use` ids were found without `tool_result` blocks")
        leading = all(block["type"] == "tool_result" for block in blocks[: len(results)])
        _require(leading, path, "`tool_result` blocks must come before any other content")
        for result in blocks[: len(results)]:
            tool_id = result["tool_use_id"]
            _require(result.get("toolset_name") == seen[tool_id], path, "`toolset_name` must be the call's")
            running.discard(tool_id)
            if result.get("status") == "running":
                _require(can_wait, path, "a `running` result needs the `wait_20261101` tool")
                running.add(tool_id)
        calls = [block for block in blocks if block["type"] == "tool_use"]
        for call in calls:
            _require(call["id"] not in seen, path, "`tool_use` ids must be unique")
            seen[call["id"]] = call.get("toolset_name")
        waiting, previous = [call["id"] for call in calls], role


def _check_server_tools(turns):
    waiting = set()
    for path, role, blocks in turns:
        for block in blocks:
            if role != "assistant":
                goes_on = block["type"] == "tool_result" or not waiting
                _require(goes_on, path, "`server_tool_use` was found without a corresponding result block")
            elif block["type"] == "server_tool_use":
                waiting.add(block["id"])
            elif block["type"].endswith("_tool_result"):
                _require(block["tool_use_id"] in waiting, path, "a result has no `server_tool_use` before it")
                waiting.remove(block["tool_use_id"])
            elif caller := (block.get("caller") or {}).get("tool_id"):
                _require(caller in waiting, path, "`caller.tool_id` names no running `server_tool_use`")


def _check_references(found):
    tools = [part.block.get("name") for part in found if part.place == "tools"]
    counts = Counter()
    for part in found:
        for block in (part.block, *inner_blocks(part.block)) if part.place != "tools" else ():
            counts[block["type"]] += 1
            if block["type"] == "tool_reference":
                _require(
                    block["tool_name"] in tools, part.path, "Tool reference not found in available tools"
                )
            for citation in (block.get("citations") or []) if block["type"] == "text" else []:
                for kind in ("document", "search_result"):
                    _require(
                        citation.get(f"{kind}_index", -1) < counts[kind], part.path, f"Invalid {kind} index"
                    )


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

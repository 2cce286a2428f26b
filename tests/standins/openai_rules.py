"""What OpenAI's Chat Completions and Responses APIs refuse with a 400. Neither check needs a server."""

import json
import re

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tests.standins.openai_shapes import check, require
from tests.standins.rules import Refused

# A reply's own message may be sent back whole. `reasoning_content` is what compatible servers add to it.
_ECHOED = ("annotations", "reasoning_content")
_ID_PREFIXES = {"message": "msg", "function_call": "fc", "reasoning": "rs"}
_CALLS = ("function_call", "custom_tool_call", "computer_call", "shell_call", "apply_patch_call")


def validate_chat(request):
    require(isinstance(request, dict), "The request body must be an object.")
    messages = request.get("messages")
    require(isinstance(messages, list) and messages, "Invalid 'messages': expected at least one message.")
    bare = [
        _without(m, _ECHOED) if isinstance(m, dict) and m.get("role") == "assistant" else m for m in messages
    ]
    _check_parameters(request | {"messages": bare}, CompletionCreateParamsStreaming)
    require(request.get("tools") != [], "Invalid 'tools': empty array.")
    require(request.get("tools") or not request.get("tool_choice"), "'tool_choice' needs 'tools'.")
    for tool in request.get("tools") or []:
        _check_name(tool[tool["type"]]["name"])
    waiting = []
    for number, message in enumerate(messages):
        path = f"messages[{number}]"
        require(message.get("content") != [], f"Invalid '{path}.content': empty array.")
        if message["role"] == "tool":
            answered = message["tool_call_id"]
            require(answered in waiting, f"{path}: a 'tool' message must answer a preceding 'tool_calls'.")
            waiting.remove(answered)
            continue
        _check_answered(waiting)
        if message["role"] == "assistant":
            require(message.get("tool_calls") != [], f"Invalid '{path}.tool_calls': empty array.")
            said = ("content", "tool_calls", "function_call", "refusal", "audio")
            require(
                any(message.get(name) is not None for name in said), f"{path}.content: expected a string."
            )
            for call in message.get("tool_calls") or []:
                require(len(call["id"]) <= 40, f"Invalid '{path}.tool_calls.id': longer than 40 characters.")
                require(call["id"] not in waiting, f"Invalid '{path}.tool_calls': duplicate id.")
                _check_name(call[call["type"]]["name"])
                waiting.append(call["id"])
        if message.get("name") is not None:
            require(re.fullmatch(r"[^\s<|\\/>]+", message["name"]), f"Invalid '{path}.name': bad pattern.")
    _check_answered(waiting)


class Kept:
    """What the Responses API remembers between requests."""

    def __init__(self):
        self.conversations = {}  # a stored response's id -> its input and output
        self.items = {}  # stored output items, by id
        self.reasoning_of = {}  # an item's id -> the id of the reasoning that led to it

    def input_of(self, request):
        """The items that the model reads."""
        earlier = []
        if previous := request.get("previous_response_id"):
            require(previous in self.conversations, f"Previous response with id '{previous}' not found.")
            earlier = self.conversations[previous]
        given = request.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return earlier + [self._resolved(item) for item in items]

    def _resolved(self, item):
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind == "item_reference" or (kind == "reasoning" and not item.get("encrypted_content")):
            require(item["id"] in self.items, f"Item with id '{item['id']}' not found.")
            return self.items[item["id"]]
        return item | {"type": kind}


def validate_responses(request, kept=None):
    """With no `kept`, no earlier response was stored."""
    kept = kept or Kept()
    require(isinstance(request, dict), "The request body must be an object.")
    _check_parameters(request, ResponseCreateParamsStreaming)
    require(request.get("model"), "Missing required parameter: 'model'.")
    require(
        request.get("input") or request.get("previous_response_id"), "Missing required parameter: 'input'."
    )
    for tool in request.get("tools") or []:
        if tool["type"] == "function":
            _check_name(tool["name"])
    items = kept.input_of(request)
    ids, waiting, calls = set(), set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if id := item.get("id"):
            require(id not in ids, f"Duplicate item found with id {id}.")
            prefix = _ID_PREFIXES.get(kind, "")
            require(
                id.startswith(prefix), f"Invalid 'id': '{id}'. Expected an ID that begins with '{prefix}'."
            )
            needed = kept.reasoning_of.get(id)
            require(
                needed in (None, *ids), f"Item '{id}' was provided without its required 'reasoning' item."
            )
            ids.add(id)
        if kind == "reasoning":
            led_on = following.get("role", "assistant") == "assistant" and following.get("type") is not None
            led_on = led_on and not following["type"].endswith("_output")
            require(
                led_on, f"Item '{id}' of type 'reasoning' was provided without its required following item."
            )
            sealed = item.get("encrypted_content")
            require(sealed in (None, seal(id)), f"The encrypted content for item {id} could not be verified.")
        elif kind == "message" and isinstance(item["content"], list):
            for part in item["content"]:
                is_output = part["type"] in ("output_text", "refusal")
                suits = is_output == (item["role"] == "assistant")
                require(suits, f"Invalid value: '{part['type']}' in a message of the role {item['role']}.")
        elif kind in _CALLS:
            require(0 < len(item["call_id"]) <= 64, "Invalid 'call_id': expected 1 to 64 characters.")
            _check_name(item.get("name", kind))
            waiting.add(item["call_id"])
            calls.add(item["call_id"])
        elif kind.removesuffix("_output") in _CALLS:
            answered = item.get("call_id")
            require(
                answered in calls, f"No tool call found for function call output with call_id {answered}."
            )
            waiting.discard(answered)
    require(not waiting, f"No tool output found for function call {min(waiting, default='')}.")


def seal(reasoning_id):
    """The `encrypted_content` of a reasoning item."""
    return f"sealed.{reasoning_id}"


def _without(message, names):
    return {name: value for name, value in message.items() if name not in names}


def _check_parameters(request, shape):
    try:
        json.dumps(request, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        raise Refused("We could not parse the JSON body of your request.") from None
    check(request | {"stream": True}, shape, "body")
    require(request.get("stream") or not request.get("stream_options"), "'stream_options' needs 'stream'.")


def _check_name(name):
    require(
        re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name), f"Invalid 'name': '{name}' does not match the pattern."
    )


def _check_answered(waiting):
    require(
        not waiting, f"An assistant message with 'tool_calls' must be followed by tool messages: {waiting}."
    )

"""Replies that a test can have the Messages stand-in give."""

import json
import threading
from dataclasses import dataclass, field, replace
from functools import reduce

from tests.standins.prompt import Part, digest, extend, is_thinking, parts
from tests.standins.rules import signature

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Reply:
    blocks: tuple = ()
    stop_reason: str = "end_turn"
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes | None = None  # Sent in place of a message.
    gate: threading.Event | None = None
    trickles: bool = False

    def release(self):
        """Let a reply made by `hang` or `trickle` go out."""
        self.gate.set()

    def content(self, request):
        """The blocks as an answer to `request`: thinking is signed and tool calls get ids."""
        prefix = reduce(extend, parts(request), "")
        content = []
        for block in self.blocks:
            if is_thinking(block):
                name = "signature" if block["type"] == "thinking" else "data"
                block = block | {name: signature(prefix, block.get("thinking"))}
            elif block["type"] == "tool_use":
                block = {"id": f"toolu_{digest(prefix, block)[:24]}"} | block
            content.append(block)
            prefix = extend(prefix, Part("assistant turn", block, ""))
        return content


def text(words):
    return Reply(({"type": "text", "text": words},))


def as_json(value):
    return text(json.dumps(value))


def tool_calls(*calls, saying=None):
    """Each call is (tool name, input)."""
    uses = tuple({"type": "tool_use", "name": name, "input": given} for name, given in calls)
    return Reply((text(saying).blocks if saying else ()) + uses, "tool_use")


def with_thinking(reply, thinking="", *, redacted=False):
    block = {"type": "redacted_thinking"} if redacted else {"type": "thinking", "thinking": thinking}
    return replace(reply, blocks=(block, *reply.blocks))


def cut_off(words):
    return replace(text(words), stop_reason="max_tokens")


def refusal():
    return Reply(stop_reason="refusal")


def http_error(status, message="The request failed.", *, retry_after=None, error_code=None):
    error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
    if error_code:
        error["details"] = {"error_code": error_code}
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Reply(status=status, headers=headers, body=json.dumps({"type": "error", "error": error}).encode())


def raw(body):
    """A 200 with these bytes, as from a broken proxy."""
    return Reply(body=body)


def hang(reply=None):
    """Sends nothing until `.release()` is called on the result, or the stand-in closes."""
    return replace(reply or text("ok"), gate=threading.Event())


def trickle(reply=None):
    """Like `hang`, but sends the headers and then a steady drip of blank lines."""
    return replace(hang(reply), trickles=True)

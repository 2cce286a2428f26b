"""A strict stand-in for OpenAI's Chat Completions and Responses APIs, which the real SDK talks to.

    with OpenAIStandIn() as api:
        api.script(replies.tool_calls(("search", {"query": "tides"})), replies.text("At noon."))
        api.client().responses.create(...)

It is scripted with the same `replies` as the Messages stand-in, and words them as each API does.
`openai_rules` has what it refuses, and `openai_cache` how it counts usage.
"""

import json
import secrets
import time

import openai

from tests.standins import replies
from tests.standins.openai_cache import PrefixCache, prompt_of
from tests.standins.openai_rules import Kept, seal, validate_chat, validate_responses
from tests.standins.openai_stream import chat_events, response_events
from tests.standins.server import API_KEY, StandIn, event

MODEL = "gpt-5.5"
REFUSAL = "I cannot help with that."
_FINISH_REASONS = {"tool_use": "tool_calls", "max_tokens": "length"}


def http_error(status, message="The request failed.", *, retry_after=None, code=None):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    body = json.dumps({"error": {"message": message, "type": kind, "param": None, "code": code}}).encode()
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return replies.Reply(status=status, headers=headers, body=body)


def _new_id(prefix):
    return prefix + secrets.token_hex(12)


class OpenAIStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self._cache = PrefixCache()
        self._kept = Kept()

    @property
    def base_url(self):
        return f"{self.url}/v1"

    def client(self):
        self._clients.append(openai.OpenAI(api_key=API_KEY, base_url=self.base_url, max_retries=0))
        return self._clients[-1]

    def routes(self):
        return {
            "POST /v1/chat/completions": self._complete,
            "POST /v1/responses": self._respond,
            "POST /v1/responses/input_tokens": self._count_tokens,
            "GET /v1/models": self._models,
        }

    def _error(self, *described):
        return http_error(*described)

    def _failure(self, path):
        error = json.loads(http_error(500).body)
        if "/chat/" in path:
            return event(error, named=False)
        return event(error["error"] | {"type": "error", "code": "server_error", "sequence_number": 0})

    def _models(self, _):
        return {
            "object": "list",
            "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": "openai"}],
        }

    def _count_tokens(self, request):
        count = sum(self._cache.tokens(piece) for _, piece in prompt_of(request))
        return {"object": "response.input_tokens", "input_tokens": count}

    def _complete(self, request):
        def events(completion):
            return chat_events(completion, (request.get("stream_options") or {}).get("include_usage"))

        return self._generate(request, validate_chat, self._completion, events)

    def _respond(self, request):
        return self._generate(
            request, lambda body: validate_responses(body, self._kept), self._response, response_events
        )

    def _completion(self, request, reply):
        total, cached = self._cache.usage(request["model"], prompt_of(request), self.clock())
        messages = [_chat_message(reply) for _ in range(request.get("n") or 1)]
        written = sum(map(self._cache.tokens, messages))
        ending = {"finish_reason": _FINISH_REASONS.get(reply.stop_reason, "stop"), "logprobs": None}
        return {
            "id": _new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [{"index": n, "message": message, **ending} for n, message in enumerate(messages)],
            "usage": {
                "prompt_tokens": total,
                "completion_tokens": written,
                "total_tokens": total + written,
                "prompt_tokens_details": {"cached_tokens": cached},
            },
        }

    def _response(self, request, reply):
        items, stored = self._kept.input_of(request), request.get("store") is not False
        total, cached = self._cache.usage(request["model"], prompt_of(request, items), self.clock())
        sealed = not stored or "reasoning.encrypted_content" in (request.get("include") or [])
        id, output = _new_id("resp_"), _output_items(reply, sealed)
        if output and output[0]["type"] == "reasoning":
            self._kept.reasoning_of |= {item["id"]: output[0]["id"] for item in output[1:]}
        if stored:
            self._kept.conversations[id] = items + output
            self._kept.items |= {item["id"]: item for item in output}
        written, cut = sum(map(self._cache.tokens, output)), reply.stop_reason == "max_tokens"
        return {
            "id": id,
            "object": "response",
            "created_at": int(time.time()),
            "status": "incomplete" if cut else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": request.get("tool_choice") or "auto",
            "tools": request.get("tools") or [],
            **{name: request.get(name) for name in ("model", "instructions", "previous_response_id")},
            "usage": {
                "input_tokens": total,
                "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": total + written,
            },
        }


def _called(block):
    return {"name": block["name"], "arguments": json.dumps(block["input"], separators=(",", ":"))}


def _chat_message(reply):
    texts = [block["text"] for block in reply.blocks if block["type"] == "text"]
    refusal = REFUSAL if reply.stop_reason == "refusal" else None
    message = {"role": "assistant", "content": "".join(texts) or None, "refusal": refusal, "annotations": []}
    for block in reply.blocks:
        if block["type"] == "tool_use":
            call = {"id": block.get("id") or _new_id("call_"), "type": "function", "function": _called(block)}
            message.setdefault("tool_calls", []).append(call)
        elif block.get("thinking"):  # as compatible servers report it; OpenAI's own keeps it back
            message["reasoning_content"] = block["thinking"]
    return message


def _output_items(reply, sealed):
    def message(part):
        frame = {"type": "message", "id": _new_id("msg_"), "status": "completed", "role": "assistant"}
        return frame | {"content": [part]}

    items = []
    for block in reply.blocks:
        if block["type"] == "text":
            items.append(message({"type": "output_text", "text": block["text"], "annotations": []}))
        elif block["type"] == "tool_use":
            ids = {"id": _new_id("fc_"), "call_id": block.get("id") or _new_id("call_")}
            items.append({"type": "function_call", **ids, **_called(block), "status": "completed"})
        else:
            id, thought = _new_id("rs_"), block.get("thinking")
            summary = [{"type": "summary_text", "text": thought}] if thought else []
            item = {"type": "reasoning", "id": id, "summary": summary}
            items.append(item | ({"encrypted_content": seal(id)} if sealed else {}))
    if reply.stop_reason == "refusal":
        items.append(message({"type": "refusal", "refusal": REFUSAL}))
    return items

"""A strict stand-in for the Messages API: a loopback server that the real SDK talks to.

    with MessagesStandIn() as api:
        api.script(replies.tool_calls(("search", {"query": "tides"})), replies.text("At noon."))
        api.client().messages.create(...)

`rules` has what it refuses, `cache` how it counts usage, and `replies` what it can answer.
"""

import json
import time

import anthropic

from tests.standins import replies
from tests.standins.anthropic_stream import events
from tests.standins.cache import PromptCache
from tests.standins.prompt import parts
from tests.standins.rules import validate
from tests.standins.server import API_KEY, StandIn, event

MODEL = "claude-sonnet-5-5"


class MessagesStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self._cache = PromptCache()

    def client(self):
        self._clients.append(anthropic.Anthropic(api_key=API_KEY, base_url=self.url, max_retries=0))
        return self._clients[-1]

    def routes(self):
        return {
            "POST /v1/messages": lambda request: self._generate(request, validate, self._message, events),
            "POST /v1/messages/count_tokens": self._count_tokens,
            "GET /v1/models": self._models,
        }

    def _error(self, *described):
        return replies.http_error(*described)

    def _failure(self, path):
        return event(json.loads(replies.http_error(529, "Overloaded").body))

    def _count_tokens(self, request):
        return {"input_tokens": sum(self._cache.tokens(part.block) for part in parts(request))}

    def _models(self, _):
        model = {"type": "model", "id": MODEL, "display_name": MODEL, "created_at": "2026-01-01T00:00:00Z"}
        return {"data": [model], "has_more": False, "first_id": MODEL, "last_id": MODEL}

    def _message(self, request, reply):
        warming = request["max_tokens"] == 0
        content = [] if warming else reply.content(request)
        usage = self._cache.usage(request, self.clock())
        return {
            "id": f"msg_{time.monotonic_ns()}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": "max_tokens" if warming else reply.stop_reason,
            "stop_sequence": None,
            "stop_details": {"type": "refusal"} if reply.stop_reason == "refusal" else None,
            "usage": usage | {"output_tokens": sum(map(self._cache.tokens, content))},
        }

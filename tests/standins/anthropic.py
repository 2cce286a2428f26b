"""A strict stand-in for the Messages API: a loopback server that the real SDK talks to.

    with MessagesStandIn() as api:
        api.script(replies.tool_calls(("search", {"query": "tides"})), replies.text("At noon."))
        api.client().messages.create(...)

`rules` has what it refuses, `cache` how it counts usage, and `replies` what it can answer.
"""

import json
import sys
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic

from tests.standins import replies
from tests.standins.cache import PromptCache
from tests.standins.rules import Refused, validate

API_KEY = "dummy-key"


class MessagesStandIn:
    def __init__(self):
        self.requests = []  # Every body received, refused or not.
        self.refusals = []  # Why each refused request was refused.
        self.respond = lambda body: replies.text("ok")  # Used when nothing is scripted.
        self.clock = time.monotonic  # Replace it to let cache entries expire.
        self._cache = PromptCache()
        self._queue = deque()
        self._clients = []
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.closing.set()
        for client in self._clients:
            client.close()
        self._server.shutdown()
        self._server.server_close()
        if self._server.crashes:  # A failure inside `respond` must not pass for a network error.
            raise self._server.crashes[0]

    def client(self):
        self._clients.append(anthropic.Anthropic(api_key=API_KEY, base_url=self.url, max_retries=0))
        return self._clients[-1]

    def script(self, *queued):
        """Queue replies. A refused request does not use one up."""
        self._queue.extend(queued)

    def _reply_to(self, request):
        self.requests.append(request)
        try:
            validate(request)
        except Refused as refused:
            self.refusals.append(str(refused))
            return replies.http_error(400, str(refused))
        with self._lock:
            scripted = self._queue.popleft() if self._queue else None
        return scripted or self.respond(request)

    def _message(self, request, reply):
        warming = request["max_tokens"] == 0
        content = [] if warming else reply.content(request)
        with self._lock:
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


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.closing = threading.Event()
        self.crashes = []

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # A client may give up and leave.
            self.crashes.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        received = self.rfile.read(length)
        if len(received) < length:
            return
        request = json.loads(received)
        if self.path.partition("?")[0] != "/v1/messages":
            reply = replies.http_error(404)
        elif not (self.headers["authorization"] or self.headers["x-api-key"]):
            reply = replies.http_error(401)
        else:
            reply = self.server.api._reply_to(request)

        if not reply.trickles:
            self._wait(reply)
        kind, body = "application/json", reply.body
        if body is None:
            message = self.server.api._message(request, reply)
            if request.get("stream"):
                events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message))
                kind, body = "text/event-stream", "".join(events).encode()
            else:
                body = json.dumps(message).encode()
        self.send_response(reply.status)
        for name, value in {"content-type": kind, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if reply.trickles:
            self._wait(reply)
        self.wfile.write(body)

    def _wait(self, reply):
        while reply.gate and not reply.gate.wait(0.01) and not self.server.closing.is_set():
            if reply.trickles:
                self.wfile.write(b"\n")

    def log_message(self, *_):
        pass


def _events(message):
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    opening = message | dict.fromkeys(ending) | {"content": []}
    yield {"type": "message_start", "message": opening | {"usage": message["usage"] | {"output_tokens": 0}}}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        start, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _split(block):
    """A block as it starts, and the deltas that complete it."""

    def deltas(kind, name, whole):
        return [{"type": kind, name: whole[at : at + 16]} for at in range(0, len(whole), 16)]

    if block["type"] == "text":
        return block | {"text": ""}, deltas("text_delta", "text", block["text"])
    if block["type"] == "tool_use":
        return block | {"input": {}}, deltas("input_json_delta", "partial_json", json.dumps(block["input"]))
    if block["type"] == "thinking":
        signed = {"type": "signature_delta", "signature": block["signature"]}
        thoughts = deltas("thinking_delta", "thinking", block["thinking"])
        return block | {"thinking": "", "signature": ""}, [*thoughts, signed]
    return block, []

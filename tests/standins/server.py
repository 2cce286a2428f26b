"""What the model APIs' stand-ins share: a loopback server, a queue of replies, and streams that misbehave."""

import json
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.standins import replies
from tests.standins.rules import Refused

API_KEY = "dummy-key"


@dataclass(frozen=True)
class Interrupted(replies.Reply):
    """A streamed reply that stops after some of its events."""

    after: int = 0
    then: str = "waits"  # for `resume`; or "drops" the connection; or "fails", with the API's error event
    resume: threading.Event = field(default_factory=threading.Event)


def interrupted(reply, after, then="waits"):
    return Interrupted(**vars(reply), after=after, then=then)


class Received(NamedTuple):
    method: str
    target: str
    headers: dict  # by lower-case name
    body: bytes


def event(data, named=True):
    return (f"event: {data['type']}\n" if named else "") + f"data: {json.dumps(data)}\n\n"


def pieces(whole):
    return [whole[at : at + 16] for at in range(0, len(whole), 16)]


class StandIn:
    """A subclass gives `routes`, and how its API words an error and a failed stream."""

    def __init__(self):
        self.received = []  # Every HTTP request.
        self.requests = []  # Every body that asked for a reply, refused or not.
        self.refusals = []  # Why each refused request was refused.
        self.abandoned = 0  # Replies whose reader left before their end.
        self.respond = lambda body: replies.text("ok")  # Used when nothing is scripted.
        self.clock = time.monotonic  # Replace it to let cache entries expire.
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

    def script(self, *queued):
        """Queue replies. A refused request does not use one up."""
        self._queue.extend(queued)

    def unscript(self):
        """Take back the replies that were not used."""
        return [self._queue.popleft() for _ in range(len(self._queue))]

    def _generate(self, request, validate, answer, events):
        """The reply, and a function that makes its body, or its events, once it is time to send them."""
        self.requests.append(request)
        try:
            validate(request)
        except Refused as refused:
            self.refusals.append(str(refused))
            return self._error(400, str(refused)), None
        with self._lock:
            scripted = self._queue.popleft() if self._queue else None
        reply = scripted or self.respond(request)

        def make():
            with self._lock:
                whole = answer(request, reply)
            return list(events(whole)) if request.get("stream") else whole

        return reply, make


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.closing = threading.Event()
        self.crashes = []

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # A client may give up and leave.
            self.crashes.append(sys.exception())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        api, length = self.server.api, int(self.headers["content-length"] or 0)
        body = self.rfile.read(length)
        if len(body) < length or self.server.closing.is_set():
            self.close_connection = True
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        api.received.append(Received(self.command, self.path, headers, body))
        route = api.routes().get(f"{self.command} {self.path.partition('?')[0]}")
        if route is None:
            reply, make = api._error(404), None
        elif not (self.headers["authorization"] or self.headers["x-api-key"]):
            reply, make = api._error(401), None
        else:
            reply, make = self._call(route, body)
        try:
            self._send(reply, make)
        except ConnectionError:
            api.abandoned += 1
            raise

    do_GET = do_POST

    def _call(self, route, body):
        try:
            request = json.loads(body) if self.command == "POST" else None
        except ValueError:
            return self.server.api._error(400, "The request body is not valid JSON."), None
        answer = route(request)
        return (replies.raw(json.dumps(answer).encode()), None) if isinstance(answer, dict) else answer

    def _send(self, reply, make):
        if not reply.trickles:
            self._wait(reply.gate, None)
        made = make() if reply.body is None else reply.body
        kind = "text/event-stream; charset=utf-8" if isinstance(made, list) else "application/json"
        self.send_response(reply.status)
        for name, value in {"content-type": kind, "transfer-encoding": "chunked", **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if reply.trickles:
            self._wait(reply.gate, b"\n")
        if not isinstance(made, list):
            self._write(made if isinstance(made, bytes) else json.dumps(made).encode())
        elif not self._stream(reply, made):
            self.close_connection = True
            return
        self.wfile.write(b"0\r\n\r\n")

    def _stream(self, reply, events):
        """False if the connection is to be cut."""
        for number, text in enumerate(events):
            if isinstance(reply, Interrupted) and number == reply.after:
                if reply.then == "fails":
                    self._write(self.server.api._failure(self.path).encode())
                if reply.then != "waits":
                    return reply.then == "fails"
                self._wait(reply.resume, b": waiting\n\n", 0.2)
            self._write(text.encode())
        return True

    def _write(self, chunk):
        if chunk:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _wait(self, gate, drip, seconds=0.01):
        while gate and not gate.wait(seconds) and not self.server.closing.is_set():
            self._write(drip)

    def log_message(self, *_):
        pass

"""What every request passes through: the limits of size, a request id, its metrics and its span."""

import logging
import secrets
import time
from http import HTTPMethod

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foreword import metrics
from foreword.api.problems import problem
from foreword.contracts.fields import MAX_BODY_BYTES
from foreword.logs import request_id
from foreword.traces.spans import Span, current, span

TOO_LARGE = f"body: is larger than {MAX_BODY_BYTES // 2**20} MiB"
MAX_VALUES = 1_000_000  # parsed, each takes some fifty times the room that it can take in a body
TOO_MANY = f"body: holds more than {MAX_VALUES:,} JSON values"
RELAYED = "foreword.relayed"  # set in a scope whose answer is an upstream's, as are its status, id and time
PROBES = ("/healthz", "/readyz", "/metrics")  # they come all day, and get no span
log = logging.getLogger(__name__)


class _ValueCount:
    """Counts the brackets and commas outside the strings of JSON, as it arrives in pieces."""

    def __init__(self) -> None:
        self.total = 0
        self._in_string = False
        self._escape = b""  # a backslash that ended the last piece

    def add(self, piece: bytes) -> None:
        plain = (self._escape + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" if plain.endswith(b"\\") else b""
        parts = plain.split(b'"', 4 * MAX_VALUES)
        outside = b"".join(parts[self._in_string :: 2])
        self._in_string ^= len(parts) % 2 == 0
        self.total += sum(map(outside.count, (b"[", b"{", b",")))


def _route(scope: Scope) -> str:
    """The pattern, as a path may hold an id. A route does not know the prefix that it was included under."""
    pattern: str = getattr(scope.get("route"), "path", "")
    return f"/v1{pattern}" if pattern and scope["path"].startswith("/v1/") else pattern


def note_status(traced: Span, status: int, fails_from: int) -> None:
    traced.note("http.response.status_code", status)
    if status >= fails_from:
        traced.fail(str(status))


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request_id.set(id := secrets.token_hex(8))
        headers = dict(scope["headers"])
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "HTTP"
        cause = headers.get(b"traceparent", b"").decode("latin-1")
        with Span() if scope["path"] in PROBES else span(method, "server", [cause]) as traced:
            traced.note("http.request.method", method)
            traced.note("foreword.request_id", id)
            try:
                await self._answer(scope, receive, send, headers.get(b"content-length", b""), id)
            finally:
                if route := _route(scope):
                    traced.rename(f"{method} {route}")
                    traced.note("http.route", route)

    async def _answer(self, scope: Scope, receive: Receive, send: Send, declared: bytes, id: str) -> None:
        started, received, values, traced = time.perf_counter(), 0, _ValueCount(), current.get()

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(piece := message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, TOO_LARGE)
            values.add(piece)
            if values.total > MAX_VALUES:
                raise HTTPException(413, TOO_MANY)
            return message

        async def measured(message: Message) -> None:
            if message["type"] == "http.response.start":
                note_status(traced, message["status"], fails_from=500)
            if message["type"] == "http.response.start" and RELAYED not in scope:
                metrics.RESPONSES[f"{message['status'] // 100}xx"].inc()
                timer = metrics.REQUEST_SECONDS.get(
                    scope["path"].removeprefix("/v1/"), metrics.REQUEST_SECONDS["other"]
                )
                timer.observe(seconds := time.perf_counter() - started)
                message["headers"] = [*message["headers"], (b"x-request-id", id.encode())]
                log.debug("%s %s: %d in %.3f s", scope["method"], _route(scope), message["status"], seconds)
            await send(message)

        app = problem(413, TOO_LARGE) if declared.isdigit() and int(declared) > MAX_BODY_BYTES else self._app
        await app(scope, limited, measured)

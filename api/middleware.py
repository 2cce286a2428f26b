"""What every request passes through: the limits of size, a request id, and its metrics."""

import logging
import secrets
import time

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foreword import metrics
from foreword.api.problems import problem
from foreword.contracts.fields import MAX_BODY_BYTES
from foreword.logs import request_id

TOO_LARGE = f"body: is larger than {MAX_BODY_BYTES // 2**20} MiB"
MAX_VALUES = 1_000_000  # parsed, each takes some fifty times the room that it can take in a body
TOO_MANY = f"body: holds more than {MAX_VALUES:,} JSON values"
RELAYED = "foreword.relayed"  # set in a scope whose answer is an upstream's, as are its status, id and time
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


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, received, values = time.perf_counter(), 0, _ValueCount()
        request_id.set(id := secrets.token_hex(8))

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
            if message["type"] == "http.response.start" and RELAYED not in scope:
                metrics.RESPONSES[f"{message['status'] // 100}xx"].inc()
                timer = metrics.REQUEST_SECONDS.get(
                    scope["path"].removeprefix("/v1/"), metrics.REQUEST_SECONDS["other"]
                )
                timer.observe(seconds := time.perf_counter() - started)
                message["headers"] = [*message["headers"], (b"x-request-id", id.encode())]
                route = getattr(scope.get("route"), "path", "")  # the pattern, as a path may hold an id
                log.debug("%s %s: %d in %.3f s", scope["method"], route, message["status"], seconds)
            await send(message)

        declared = dict(scope["headers"]).get(b"content-length", b"")
        app = problem(413, TOO_LARGE) if declared.isdigit() and int(declared) > MAX_BODY_BYTES else self._app
        await app(scope, limited, measured)

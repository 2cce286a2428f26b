"""Passing a request to an upstream API, and its answer back as it arrives."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from urllib.parse import quote

import httpx2
import orjson
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from foreword import metrics
from foreword.api.middleware import RELAYED, note_status
from foreword.api.problems import problem
from foreword.gateway.streams import Stream
from foreword.providers.base import Json
from foreword.traces.spans import current, span

Headers = list[tuple[bytes, bytes]]
KEY = "X-Foreword-Key"
# These describe one connection or one encoding of the body, and each hop sets its own.
_PER_HOP = {
    b"accept-encoding",
    b"connection",
    b"content-encoding",
    b"content-length",
    b"date",
    b"expect",
    b"host",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"server",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
log = logging.getLogger(__name__)


def refusal(status: int, detail: str, retry_after: int = 1, details: Json | None = None) -> Response:
    """Foreword's own error, in a shape that both vendors' SDKs read."""
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    error = {"type": kind, "message": f"Foreword: {detail}", **({"details": details} if details else {})}
    body = {"type": "error", "error": error, "detail": detail}
    wait = problem(status, detail, retry_after).headers.get("retry-after")
    return JSONResponse(body, status, {"Retry-After": wait} if wait else None)


def open_client() -> httpx2.AsyncClient:
    """A reply may take any time: the caller decides how long to wait, and ends the request by leaving."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
    return httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=10), limits=limits)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    named = [(name.lower(), value) for name, value in headers]
    return [pair for pair in named if pair[0] not in _PER_HOP and not pair[0].startswith(b"x-foreword-")]


def upstream_request(request: Request, base_url: str, path: str, body: bytes) -> httpx2.Request:
    """Made without the client, which would add the cookies that other callers were sent."""
    key = request.headers[KEY].encode("latin-1")
    headers = [pair for pair in _end_to_end(request.headers.raw) if key not in pair[1].split()]
    query = quote(request.scope["query_string"], safe="%&=+,/:@[]")
    url = f"{base_url.rstrip('/')}/{quote(path, safe='/:@')}{query and '?'}{query}"
    return httpx2.Request(
        request.method, url, headers=[*headers, (b"accept-encoding", b"identity")], content=body
    )


@dataclass(frozen=True)
class Listener:
    """Who hears a whole reply, before the caller has the last of it."""

    stream: type[Stream]
    hear: Callable[[Json], Awaitable[None]]


class Relay(Response):
    def __init__(
        self,
        client: httpx2.AsyncClient,
        request: httpx2.Request,
        own_headers: dict[str, str],
        listener: Listener | None = None,
    ) -> None:
        super().__init__()
        self._client, self._request, self._listener = client, request, listener
        self._own_headers = [(name.lower().encode(), value.encode()) for name, value in own_headers.items()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A caller that leaves ends the upstream request, so no one pays for a reply that is not read."""

        async def left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async def relay() -> None:
            with span("upstream", "client"):
                await self._relay(scope, receive, send)

        relaying, leaving = asyncio.create_task(relay()), asyncio.create_task(left())
        try:
            await asyncio.wait([relaying, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            relaying.cancel()
            with suppress(asyncio.CancelledError):
                await relaying

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        traced, outcomes = current.get(), metrics.UPSTREAM_ANSWERS
        try:
            upstream = await self._client.send(self._request, stream=True)
        except httpx2.HTTPError as error:
            cause = f"the upstream cannot be reached: {type(error).__name__}"
            log.warning(cause)
            traced.fail(error)
            outcomes["unreachable"].inc()
            return await refusal(502, cause)(scope, receive, send)
        async with aclosing(upstream):
            note_status(traced, status := upstream.status_code, fails_from=400)
            if upstream.has_redirect_location:  # an SDK would follow it, with Foreword's key
                cause = "the upstream answered with a redirect: check its URL"
                outcomes["unreachable"].inc()
                return await refusal(502, cause)(scope, receive, send)
            outcomes["failed" if status >= 500 else "refused" if status >= 400 else "answered"].inc()
            scope[RELAYED] = True
            headers = _end_to_end(upstream.headers.raw) + self._own_headers
            await send({"type": "http.response.start", "status": status, "headers": headers})
            try:
                last = await self._pass_on(upstream, send)
            except httpx2.HTTPError as error:  # left unended, so the caller too sees that it was cut off
                log.warning("the upstream's answer broke off: %s", type(error).__name__)
                traced.fail(error)
                outcomes["broken"].inc()
                return None
        return await send({"type": "http.response.body", "body": last})

    async def _pass_on(self, upstream: httpx2.Response, send: Send) -> bytes:
        """Gives what is still to be sent."""
        listener = self._listener if upstream.status_code == 200 else None
        if listener and "text/event-stream" not in upstream.headers.get("content-type", ""):
            body = await upstream.aread()
            with suppress(orjson.JSONDecodeError):
                await listener.hear(orjson.loads(body))
            return body
        stream = listener.stream() if listener else None
        async for chunk in upstream.aiter_bytes():
            if listener and stream and (reply := stream.feed(chunk)):
                await listener.hear(reply)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        if listener and stream and (reply := stream.end()):
            await listener.hear(reply)
        return b""

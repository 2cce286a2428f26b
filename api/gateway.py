"""The gateway's routes: a vendor's API, with memory. They are that vendor's, so OpenAPI leaves them out."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from foreword import metrics
from foreword.api.access import access_for
from foreword.api.relay import KEY, Listener, Relay, open_client, refusal, upstream_request
from foreword.contracts.fields import validating
from foreword.engine import Engine
from foreword.errors import (
    Conflict,
    Forbidden,
    ForewordError,
    Invalid,
    NotFound,
    RateLimited,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from foreword.gateway.exchange import Chat, Exchange, begin, finish
from foreword.gateway.protocols import PROTOCOLS
from foreword.ingest.policies import get_policy
from foreword.logs import describe
from foreword.providers.base import Json
from foreword.store.database import UNREACHABLE
from foreword.store.users import Access
from foreword.traces.spans import current

T = TypeVar("T")
CHAT_HEADERS = {
    "user_id": "X-Foreword-User",
    "session_id": "X-Foreword-Session",
    "scope": "X-Foreword-Scope",
    "collections": "X-Foreword-Collections",
}
METHODS = ["GET", "POST", "DELETE"]
THREADS = 8

router = APIRouter(prefix="/gateway", include_in_schema=False)
log = logging.getLogger(__name__)


@router.api_route("/anthropic/v1/{path:path}", methods=METHODS)
async def anthropic(request: Request, path: str) -> Response:
    gateway: Gateway = request.app.state.gateway
    return await gateway.serve(request, "anthropic", f"v1/{path}")


@router.api_route("/openai/v1/{path:path}", methods=METHODS)
async def openai(request: Request, path: str) -> Response:
    gateway: Gateway = request.app.state.gateway
    return await gateway.serve(request, "openai", path)


class Gateway:
    def __init__(self, engine: Engine) -> None:
        settings = engine.settings
        self._engine, self._settings = engine, settings
        self._upstreams = {"anthropic": settings.anthropic_upstream, "openai": settings.openai_upstream}
        self._client = open_client() if any(self._upstreams.values()) else None
        # Threads of its own, so that a store which hangs cannot take those that check keys.
        self._threads = ThreadPoolExecutor(THREADS, "gateway")
        engine.callback(self._threads.shutdown)
        self._may_send: dict[str, bool] = {}  # by tenant, as last read

    async def serve(self, request: Request, vendor: str, path: str) -> Response:
        try:
            return await self._serve(request, vendor, path)
        except ForewordError as error:
            return refusal(
                error.status, str(error), error.retry_after if isinstance(error, RateLimited) else 1
            )
        except HTTPException as error:
            return refusal(error.status_code, error.detail)
        except ClientDisconnect:
            return refusal(400, "body: was cut off")

    async def _serve(self, request: Request, vendor: str, path: str) -> Response:
        if (base_url := self._upstreams[vendor]) is None or self._client is None:
            raise NotFound(f"this gateway is off: set FOREWORD_{vendor.upper()}_UPSTREAM")
        access = await self._admit(request)
        if ".." in path or "\\" in path:
            raise NotFound("the path leads out of the upstream's API")
        relay = partial(Relay, self._client)
        forward = partial(upstream_request, request, str(base_url), path)
        if request.method != "POST" or (protocol := PROTOCOLS.get((vendor, path))) is None:
            return relay(forward(await request.body()), {})
        current.get().note("foreword.format", protocol.format)
        chat, raw = _chat(request, access), await request.body()
        body = _parsed(raw)
        if details := protocol.ask_for_history(body):
            return refusal(404, "the gateway holds no threads: send the whole history", details=details)
        try:
            deadline = time.monotonic() + (patience := self._settings.gateway_seconds)
            with metrics.stage("gateway"):
                started = self._start(begin, self._engine, access, chat, protocol, body, deadline)
                exchange, prompt = await asyncio.wait_for(started, patience)
        except Exception as error:  # noqa: BLE001 - whatever is wrong with memory, the chat must go on
            plain = protocol.without_memory(body)
            return relay(
                forward(raw if plain is body else orjson.dumps(plain)), {"X-Foreword-Skipped": _skip(error)}
            )
        _count("used")
        headers = {"X-Foreword-Receipt": exchange.receipt_id} if exchange.receipt_id else {}
        return relay(
            forward(prompt), headers, Listener(protocol.stream, partial(self._store, access, exchange))
        )

    async def _admit(self, request: Request) -> Access:
        if not (key := request.headers.get(KEY)):
            raise Unauthorized(f"{KEY}: send Foreword's key in this header")
        access = None
        try:
            async with asyncio.timeout(self._settings.gateway_seconds):
                access = await access_for(request.app.state, key)
                await request.app.state.limiter.admit(access)
                policy = await run_in_threadpool(get_policy, self._engine, access)
            self._may_send[access.tenant] = policy.allow_claude
        except Unauthorized:
            raise Unauthorized(f"{KEY}: the key is unknown or revoked") from None
        except (TimeoutError, *UNREACHABLE):
            if access is None or access.tenant not in self._may_send:
                raise Unavailable("the database is out of reach, so the key cannot be checked") from None
        if access.read_only:
            raise Forbidden(f"{KEY}: this key is read-only")
        if not self._may_send[access.tenant]:
            raise Forbidden("the tenant's policy allows no text to leave")
        return access

    async def _store(self, access: Access, exchange: Exchange, reply: Json) -> None:
        """If the store is slow, the caller gets its reply and the write goes on."""

        def store() -> None:
            try:
                with metrics.stage("reply"):
                    finish(self._engine, access, exchange, reply)
            except Exception as error:  # noqa: BLE001 - the caller has paid for this reply
                metrics.FALLBACKS["reply"].inc()
                log.warning("a reply was not stored: %s", describe(error))

        await asyncio.wait([self._start(store)], timeout=self._settings.gateway_seconds)

    def _start(self, call: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        in_context = partial(contextvars.copy_context().run, call, *arguments)
        return asyncio.get_running_loop().run_in_executor(self._threads, in_context)


def _chat(request: Request, access: Access) -> Chat:
    known, fields = [header.lower() for header in (KEY, *CHAT_HEADERS.values())], {}
    for header in request.headers:
        if header.startswith("x-foreword-") and header not in known:
            raise Invalid(f"{header[:40]}: is not one of Foreword's headers")
    for field, header in CHAT_HEADERS.items():
        try:
            fields[field] = request.headers.get(header, "").encode("latin-1").decode() or None
        except UnicodeDecodeError:
            raise Invalid(f"{header}: must be UTF-8") from None
    if not fields["user_id"]:
        raise Invalid("X-Foreword-User: send the id of the user whose chat this is")
    with validating("headers"):
        names = [name.strip() for name in (fields["collections"] or "").split(",")]
        chat = Chat.model_validate(fields | {"collections": list(filter(None, names))})
    access.admit(chat.user_id)
    for name in chat.collections:
        access.admit_collection(name)
    chat.scope = access.own_scope(chat.scope, "X-Foreword-Scope")
    return chat


def _parsed(raw: bytes) -> Json:
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise HTTPException(400, f"body: is not JSON: {error.msg} at character {error.pos}") from None
    if not isinstance(body, dict):
        raise HTTPException(400, "body: must be a JSON object")
    return body


def _count(memory: str) -> None:
    metrics.GATEWAY_REQUESTS[memory].inc()
    current.get().note("foreword.memory", memory)


def _skip(error: Exception) -> str:
    """Counts a request that goes on without memory, and names the reason."""
    if isinstance(error, NotFound):
        reason = "unknown"
    elif isinstance(error, Invalid | TooLarge):
        reason = "unreadable"
    else:
        reason = "slow" if isinstance(error, TimeoutError | Conflict) else "down"
        metrics.FALLBACKS["memory"].inc()
    _count(reason)
    expected = isinstance(error, (ForewordError, TimeoutError, *UNREACHABLE))
    log.warning("a request goes on without memory: %s", describe(error), exc_info=not expected)
    return reason

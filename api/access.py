"""Who is calling. Every `/v1` route takes a `Reader` or a `Writer`, and hands its access to the core."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import orjson
from fastapi import Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from foreword.api.recall_turns import RecallTurns
from foreword.engine import Engine
from foreword.errors import Forbidden, ForewordError, Unauthorized
from foreword.store.access import access_of
from foreword.store.database import UNREACHABLE
from foreword.store.users import Access

P = ParamSpec("P")
B = TypeVar("B")
_bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True, slots=True)
class Caller:
    engine: Engine
    access: Access
    turns: RecallTurns

    def answer(
        self, call: Callable[Concatenate[Engine, Access, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> Response:
        """The core's reply as JSON. The core's types already vouch for its shape."""
        with self.engine.traffic.serving(self.access.tenant):
            reply = call(self.engine, self.access, *args, **kwargs)
        if reply is None:
            return Response(status_code=204)
        return Response(orjson.dumps(reply, default=BaseModel.model_dump), media_type="application/json")

    async def recall(self, call: Callable[[Engine, Access, B], object], body: B) -> Response:
        return await self.turns.take(self.access.tenant, lambda: self.answer(call, body))


def _look_up(engine: Engine, key: str) -> Access:
    with engine.db.read() as connection:
        return access_of(connection, key)


async def access_for(state: Any, key: str) -> Access:
    if state.key and hmac.compare_digest(key.encode(), state.key.encode()):
        return Access()
    return await run_in_threadpool(_look_up, state.engine, key)


async def identify(state: Any, key: str) -> Caller:
    """Checks the key, and counts the request against its tenant's rate."""
    access = await access_for(state, key)
    await state.limiter.admit(access)
    return Caller(state.engine, access, state.recall_turns)


async def _caller(request: Request, credentials: HTTPAuthorizationCredentials | None) -> Caller:
    if credentials is None:
        raise Unauthorized("Authorization: send the header `Authorization: Bearer KEY`")
    return await identify(request.app.state, credentials.credentials)


class KeyFirst:
    """Refuses a request to `/v1` with a bad key unread. FastAPI parses a body before any dependency runs."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"].startswith("/v1/"):
            request = Request(scope)
            try:
                request.state.caller = await _caller(request, await _bearer(request))
            except (ForewordError, *UNREACHABLE) as error:
                handlers = request.app.exception_handlers
                handle = next(handlers[kind] for kind in type(error).__mro__ if kind in handlers)
                app = await handle(request, error)
        await app(scope, receive, send)


async def _reader(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller:
    return getattr(request.state, "caller", None) or await _caller(request, credentials)


Reader = Annotated[Caller, Depends(_reader)]


async def _scoped_writer(caller: Reader) -> Caller:
    if caller.access.read_only:
        raise Forbidden("Authorization: this key is read-only")
    return caller


ScopedWriter = Annotated[Caller, Depends(_scoped_writer)]  # for a call that keeps a key to its scope


async def _writer(caller: ScopedWriter) -> Caller:
    caller.access.admit_change(None)
    return caller


Writer = Annotated[Caller, Depends(_writer)]

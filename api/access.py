"""Who is calling. Every `/v1` route takes a `Reader` or a `Writer`, and hands its access to the core."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Concatenate, ParamSpec

import orjson
from fastapi import Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from foreword.engine import Engine
from foreword.errors import Forbidden, Unauthorized
from foreword.store.access import access_of
from foreword.store.users import Access

P = ParamSpec("P")
_bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True, slots=True)
class Caller:
    engine: Engine
    access: Access

    def answer(
        self, call: Callable[Concatenate[Engine, Access, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> Response:
        """The core's reply as JSON. The core's types already vouch for its shape."""
        reply = call(self.engine, self.access, *args, **kwargs)
        if reply is None:
            return Response(status_code=204)
        return Response(orjson.dumps(reply, default=BaseModel.model_dump), media_type="application/json")


def _look_up(engine: Engine, key: str) -> Access:
    with engine.db.read() as connection:
        return access_of(connection, key)


async def _reader(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller:
    if credentials is None:
        raise Unauthorized("Authorization: send the header `Authorization: Bearer KEY`")
    state: Any = request.app.state
    if state.key and hmac.compare_digest(credentials.credentials.encode(), state.key.encode()):
        access = Access()
    else:
        access = await run_in_threadpool(_look_up, state.engine, credentials.credentials)
    await state.limiter.admit(access)
    return Caller(state.engine, access)


Reader = Annotated[Caller, Depends(_reader)]


async def _writer(caller: Reader) -> Caller:
    if caller.access.read_only:
        raise Forbidden("Authorization: this key is read-only")
    return caller


Writer = Annotated[Caller, Depends(_writer)]

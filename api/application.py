"""The FastAPI app, over an engine that is already open."""

from importlib import import_module
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from foreword.api import conversations
from foreword.api.access import KeyFirst
from foreword.api.middleware import Envelope
from foreword.api.problems import Problem, handle_problems
from foreword.api.rate_limit import RateLimiter
from foreword.api.recall_turns import RecallTurns
from foreword.contracts.local import ensure_key
from foreword.engine import Engine
from foreword.jobs.collector import StoreCollector

TURN_PATHS = ("/v1/search", "/v1/context", "/v1/messages")  # all in `conversations`
PROBLEMS = {
    400: "The body is not JSON.",
    401: "The key is missing, unknown or revoked.",
    403: "The key is read-only, bound to another user, or not granted the collection.",
    404: "There is no such thing.",
    409: "It conflicts with what is stored.",
    413: "It is past a limit of size.",
    415: "The content type is not JSON.",
    422: "A field is not valid.",
    429: "The tenant is past its rate limit.",
    503: "A store is out of reach.",
    507: "The store's disk is full.",
}
# By reference, since FastAPI would build a given model anew for each status of each route.
_PROBLEM = {"application/json": {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}}
_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": _PROBLEM} for status, text in PROBLEMS.items()
}


class _OtherRoutes:
    """Adds the routes that a turn does not need when one is first asked for, as they are slow to load."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._added = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._added and scope.get("path") not in TURN_PATHS:
            routes = await run_in_threadpool(import_module, "foreword.api.routes")
            if not self._added:  # by another request, meanwhile
                routes.add_routes(scope["app"], _RESPONSES)
                self._added = True
        await self._app(scope, receive, send)


def create_app(engine: Engine) -> FastAPI:
    # The stock documentation pages load scripts from other hosts, so only the document is served.
    app = FastAPI(
        title="Foreword",
        version=version("foreword"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,  # the names of a generated client's methods
        telemetry={"tracing": False, "metrics": False, "logs": False},  # they would record users' input
    )
    settings = engine.settings
    app.state.engine = engine
    app.state.collector = StoreCollector(engine)
    app.state.limiter = RateLimiter(engine)
    app.state.recall_turns = RecallTurns(settings)
    if settings.api_key:
        app.state.key = settings.api_key.get_secret_value()
    else:  # a fleet's processes share no folder, so its keys come from `foreword keys`
        app.state.key = None if settings.fleet else ensure_key(settings.data)
    app.include_router(conversations.router, prefix="/v1", responses=_RESPONSES)
    handle_problems(app)
    app.add_middleware(_OtherRoutes)
    app.add_middleware(KeyFirst)
    app.add_middleware(Envelope)
    return app

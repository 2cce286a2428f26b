"""The FastAPI app, over an engine that is already open."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from foreword.api import (
    conversations,
    documents,
    gateway,
    graph,
    health,
    inspection,
    inspector_page,
    jobs,
    memories,
    notes,
    policy,
    receipts,
    review,
    skills,
    tools,
    transfer,
)
from foreword.api.access import KeyFirst
from foreword.api.middleware import Envelope
from foreword.api.problems import Problem, handle_problems
from foreword.api.rate_limit import RateLimiter
from foreword.contracts.local import ensure_key
from foreword.engine import Engine
from foreword.jobs.collector import StoreCollector

RESOURCES = [
    conversations,
    review,
    memories,
    documents,
    receipts,
    notes,
    graph,
    tools,
    skills,
    policy,
    transfer,
    jobs,
    inspection,
]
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
    app.state.gateway = gateway.Gateway(engine)
    if settings.api_key:
        app.state.key = settings.api_key.get_secret_value()
    else:  # a fleet's processes share no folder, so its keys come from `foreword keys`
        app.state.key = None if settings.fleet else ensure_key(settings.data)
    for resource in RESOURCES:
        app.include_router(resource.router, prefix="/v1", responses=_RESPONSES)
    app.include_router(gateway.router)
    app.include_router(health.router)
    app.include_router(inspector_page.router)
    handle_problems(app)
    app.add_middleware(KeyFirst)
    app.add_middleware(Envelope)
    return app

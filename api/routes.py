"""Every route but those of `conversations`, which the app has from its start."""

from typing import Any

from fastapi import FastAPI

from foreword.api import (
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

RESOURCES = [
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


def add_routes(app: FastAPI, problems: dict[int | str, dict[str, Any]]) -> None:
    app.state.gateway = gateway.Gateway(app.state.engine)
    for resource in RESOURCES:
        app.include_router(resource.router, prefix="/v1", responses=problems)
    for outside in (gateway, health, inspector_page):
        app.include_router(outside.router)

"""Probes and metrics. They need no key, and hold nothing about any user or tenant."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from foreword import metrics
from foreword.api.problems import Problem

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"model": Problem}})
def ready(request: Request) -> dict[str, str]:
    """Ready while SQL answers: without Redis or Qdrant, writes are still safe and a context still comes."""
    with request.app.state.engine.db.read() as connection:
        connection.execute(select(1))
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(request: Request) -> Response:
    exposition = generate_latest(metrics.REGISTRY) + generate_latest(request.app.state.collector)
    return Response(exposition, media_type=CONTENT_TYPE_LATEST)

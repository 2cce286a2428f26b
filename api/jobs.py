"""Running jobs, and seeing how they fare."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from foreword.api.access import Reader, Writer
from foreword.contracts.fields import Paged, Request
from foreword.contracts.jobs import Failure, JobRun, Nightly, Retried, ServiceStatus
from foreword.contracts.replies import Page
from foreword.jobs import nightly, status
from foreword.jobs.reindex import request_reindex

router = APIRouter(tags=["jobs"])


class Run(Request):
    dry_run: bool = False


class Retry(Request):
    id: Annotated[int, Field(ge=0, lt=2**63)] | None = None  # without it, every failure


@router.get("/status", response_model=ServiceStatus)
def read_status(caller: Reader) -> Response:
    return caller.answer(status.status)


@router.get("/failures", response_model=Page[Failure])
def list_failures(caller: Reader, paged: Annotated[Paged, Query()]) -> Response:
    return caller.answer(status.list_failures, paged)


@router.post("/failures/retry", response_model=Retried)
def retry_failures(caller: Writer, body: Retry | None = None) -> Response:
    return caller.answer(status.retry_failures, body.id if body else None)


@router.post("/jobs/{job}", response_model=JobRun)
def run_job(caller: Writer, job: Literal[Nightly, "reindex"], body: Run | None = None) -> Response:
    """Queues a run for the tenant. A dry run changes nothing, and answers with what it would do."""
    dry_run = body is not None and body.dry_run
    if job == "reindex":
        return caller.answer(request_reindex, dry_run)
    return caller.answer(nightly.request_run, job, dry_run)

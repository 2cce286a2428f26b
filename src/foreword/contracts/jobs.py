"""The shapes of replies about jobs."""

from typing import Any, Literal

from typing_extensions import TypedDict

Nightly = Literal["compress", "consolidate", "expire"]


class JobRun(TypedDict):
    job: str
    dry_run: bool
    counts: dict[str, int]  # what a dry run would do
    examples: list[dict[str, Any]]


class PastRun(TypedDict):
    job: Nightly
    started_at: str
    scheduled: bool
    running: bool
    counts: dict[str, int]  # what it has done for the tenant, and how much of its work `failed`


class Runs(TypedDict):
    results: list[PastRun]


class Backlog(TypedDict):
    pending: int
    failed: int


class JobStatus(Backlog):
    oldest_seconds: float
    last_success: str | None


class Status(Backlog):
    jobs: dict[str, JobStatus]


class ServiceStatus(Status):
    english_only: bool  # whether it runs the default embedding model


class Failure(TypedDict):
    id: int
    job: str
    error: str
    attempts: int
    queued_at: str
    user_id: str | None
    collection: str | None  # with neither, the work was for the whole tenant
    session_ids: list[str]


class Retried(TypedDict):
    retried: int

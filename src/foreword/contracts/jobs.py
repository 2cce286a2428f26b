"""The shapes of replies about jobs."""

from typing import Any, Literal

from typing_extensions import TypedDict

Nightly = Literal["compress", "consolidate", "expire"]


class JobRun(TypedDict):
    job: str
    dry_run: bool
    counts: dict[str, int]  # what a dry run would do
    examples: list[dict[str, Any]]


class Backlog(TypedDict):
    pending: int
    failed: int


class JobStatus(Backlog):
    oldest_seconds: float
    last_success: str | None


class Status(Backlog):
    jobs: dict[str, JobStatus]


class Failure(TypedDict):
    id: int
    job: str
    error: str
    attempts: int
    queued_at: str


class Retried(TypedDict):
    retried: int

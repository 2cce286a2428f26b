"""The backlog, the failures, and retrying them."""

from datetime import UTC, datetime

from sqlalchemy import Connection, func, select, true

from foreword.contracts.fields import Paged
from foreword.contracts.jobs import Failure, JobStatus, Retried, Status
from foreword.contracts.replies import Page
from foreword.engine import Engine
from foreword.store.database import QUEUED
from foreword.store.memories import timestamp
from foreword.store.paging import page
from foreword.store.rows import WorkRow
from foreword.store.tables import tallies, work
from foreword.store.users import Access
from foreword.store.work import EVERY_TENANT, JOBS


def backlog(connection: Connection, access: Access | None, now: datetime) -> Status:
    """For what a key reaches, or for all tenants."""
    idle = JobStatus(pending=0, failed=0, oldest_seconds=0, last_success=None)
    jobs: dict[str, JobStatus] = {job: idle.copy() for job in JOBS}
    counted = select(work.c.job, work.c.failed, func.count(), func.min(work.c.created_at))
    counted = counted.where(access.covers(work) if access else true()).group_by(work.c.job, work.c.failed)
    for job, failed, count, oldest in connection.execute(counted):
        if failed:
            jobs[job]["failed"] = count
        else:
            jobs[job] |= {"pending": count, "oldest_seconds": max((now - oldest).total_seconds(), 0)}
    successes = select(tallies.c.labels, func.max(tallies.c.value)).where(
        tallies.c.name == "job_last_success"
    )
    if access:
        successes = successes.where(tallies.c.tenant.in_([access.tenant, EVERY_TENANT]))
    for job, moment in connection.execute(successes.group_by(tallies.c.labels)):
        jobs[job]["last_success"] = timestamp(datetime.fromtimestamp(moment, UTC))
    pending, failures = sum(j["pending"] for j in jobs.values()), sum(j["failed"] for j in jobs.values())
    return {"pending": pending, "failed": failures, "jobs": jobs}


def status(engine: Engine, access: Access) -> Status:
    with engine.db.read() as connection:
        return backlog(connection, access, engine.clock())


def list_failures(engine: Engine, access: Access, paged: Paged) -> Page[Failure]:
    def present(row: WorkRow) -> Failure:
        queued_at = timestamp(row.created_at)
        return Failure(
            id=row.id, job=row.job, error=row.error or "", attempts=row.attempts, queued_at=queued_at
        )

    with engine.db.read() as connection:
        return page(
            connection,
            WorkRow,
            select(work).where(access.covers(work), work.c.failed),
            [work.c.id],
            paged,
            present,
        )


def retry_failures(engine: Engine, access: Access, id: int | None) -> Retried:
    """Reopen one failure, or all of them."""
    chosen = work.update().where(
        access.covers(work), work.c.failed, true() if id is None else work.c.id == id
    )
    reopen = chosen.values(failed=False, attempts=0, due_at=engine.clock())
    with engine.db.write() as connection:
        reopened = connection.scalars(reopen.returning(work.c.lane)).all()
        connection.info[QUEUED].extend(reopened)
    return {"retried": len(reopened)}

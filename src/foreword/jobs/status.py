"""The backlog, the recent runs, the failures, and retrying them."""

from datetime import UTC, datetime
from functools import partial
from typing import Any, get_args

import orjson
from sqlalchemy import Connection, func, select, true

from foreword.contracts.fields import Paged
from foreword.contracts.jobs import Failure, JobStatus, Nightly, PastRun, Retried, Runs, ServiceStatus, Status
from foreword.contracts.replies import Page
from foreword.engine import Engine
from foreword.settings import DEFAULT_MODEL
from foreword.store.database import QUEUED
from foreword.store.keys import is_loose, session_of
from foreword.store.memories import timestamp
from foreword.store.paging import page
from foreword.store.rows import WorkRow
from foreword.store.runs import recent_runs
from foreword.store.sql import among
from foreword.store.tables import sessions, tallies, work
from foreword.store.tallies import LAST_SUCCESS
from foreword.store.users import Access, user_by_id
from foreword.store.work import EVERY_TENANT, JOBS

RUNS_LISTED = 5  # of each job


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
    successes = select(tallies.c.labels, func.max(tallies.c.value)).where(tallies.c.name == LAST_SUCCESS)
    if access:
        successes = successes.where(tallies.c.tenant.in_([access.tenant, EVERY_TENANT]))
    for job, moment in connection.execute(successes.group_by(tallies.c.labels)):
        jobs[job]["last_success"] = timestamp(datetime.fromtimestamp(moment, UTC))
    pending, failures = sum(j["pending"] for j in jobs.values()), sum(j["failed"] for j in jobs.values())
    return {"pending": pending, "failed": failures, "jobs": jobs}


def status(engine: Engine, access: Access) -> ServiceStatus:
    with engine.db.read() as connection:
        counted = backlog(connection, access, engine.clock())
    return {**counted, "english_only": engine.settings.embedding_model == DEFAULT_MODEL}


def list_runs(engine: Engine, access: Access) -> Runs:
    access.admit_tenant()
    results: list[PastRun] = []
    with engine.db.read() as connection:
        mine = work.c.tenant.in_([access.tenant, EVERY_TENANT])
        waiting = select(work.c.job).where(mine, work.c.lane == "nightly", ~work.c.failed).distinct()
        busy = set(connection.scalars(waiting))
        for job in get_args(Nightly):
            runs = recent_runs(connection, job, access.tenant)[:RUNS_LISTED]
            for age, (at, scheduled, counts) in enumerate(runs):
                running = age == 0 and job in busy
                results.append(
                    PastRun(
                        job=job, started_at=timestamp(at), scheduled=scheduled, running=running, counts=counts
                    )
                )
    return {"results": sorted(results, key=lambda run: run["started_at"], reverse=True)}


def list_failures(engine: Engine, access: Access, paged: Paged) -> Page[Failure]:
    failed = select(work).where(access.covers(work), work.c.failed)
    with engine.db.read() as connection:
        return page(connection, WorkRow, failed, [work.c.id], paged, partial(_failure, connection, access))


def _failure(connection: Connection, access: Access, row: WorkRow) -> Failure:
    concerned = among(sessions.c.id, _sessions_of(orjson.loads(row.payload))) & access.in_scope(sessions)
    named = select(sessions.c.name).where(concerned, sessions.c.owner == row.owner).order_by(sessions.c.id)
    owner = user_by_id(connection, row.owner) if row.owner else None
    return Failure(
        id=row.id,
        job=row.job,
        error=row.error or "",
        attempts=row.attempts,
        queued_at=timestamp(row.created_at),
        user_id=owner.name if owner and not owner.collection else None,
        collection=owner.collection if owner and access.may_read(owner.collection or "") else None,
        session_ids=list(connection.scalars(named)),
    )


def _sessions_of(payload: dict[str, Any]) -> list[int]:
    """Read as plain JSON, since the work may have failed because its payload is not understood."""
    if "session" in payload:
        return [payload["session"]]
    keys = [*payload.get("keys", ()), *payload.get("messages", ())]
    keys += [payload[name] for name in ("reply", "request") if name in payload]
    return [session_of(key) for key in keys if not is_loose(key)]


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

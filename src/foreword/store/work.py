"""The work queue. It lives in SQL, so a broker only ever carries a lane's name."""

from datetime import datetime
from typing import get_args

from sqlalchemy import Connection, case, func

from foreword.store.database import QUEUED
from foreword.store.payloads import CompressSession, Payload
from foreword.store.rows import Job, Lane
from foreword.store.sql import upsert
from foreword.store.tables import work
from foreword.store.users import User
from foreword.traces.spans import TRACEPARENT_CHARS, current

JOBS: tuple[Job, ...] = get_args(Job)
LANES: tuple[Lane, ...] = get_args(Lane)
EVERY_TENANT = ""
MAX_CAUSES = 16  # of work that is merged; the latest are kept

NOT_FAILED = work.c.failed == False  # noqa: E712 (SQLite indexes only this form)
_INSERT = work.insert().inline()


def enqueue(
    connection: Connection,
    payload: Payload,
    lane: Lane,
    now: datetime,
    *,
    tenant: str,
    owner: int | None = None,
    once: object = None,
    revive: bool = False,
) -> None:
    """Add work to the transaction. Work of one kind with the same `once` is merged.

    `revive` reopens it if it had failed.
    """
    name = None if once is None else f"{payload.kind}:{once}"
    values: dict[str, object] = {"tenant": tenant, "owner": owner, "lane": lane, "name": name}
    values |= {**payload.columns(), "created_at": now, "due_at": now}
    values["causes"] = cause = current.get().traceparent()
    if name is None:
        connection.execute(_INSERT, values)
    else:
        again: dict[str, object] = {"requests": work.c.requests + 1}
        if cause:
            joined = f"{cause} " + func.coalesce(work.c.causes, "")
            again["causes"] = func.substr(joined, 1, MAX_CAUSES * (TRACEPARENT_CHARS + 1))
        if revive:
            again |= {"failed": False, "attempts": case((work.c.failed, 0), else_=work.c.attempts)}
        merge = upsert(connection, work).on_conflict_do_update(index_elements=["name"], set_=again)
        lane = connection.execute(merge.returning(work.c.lane), values).scalar_one()
    connection.info[QUEUED].append(lane)


def enqueue_compression(
    connection: Connection, user: User, session: int, lane: Lane, now: datetime, *, revive: bool = False
) -> None:
    enqueue(
        connection,
        CompressSession(session=session),
        lane,
        now,
        tenant=user.tenant,
        owner=user.id,
        once=session,
        revive=revive,
    )

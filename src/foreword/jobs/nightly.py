"""The three jobs that go through every user: starting them, and asking what they would do."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from foreword.consolidate.compress import plan_compression, queue_compression
from foreword.consolidate.tiers import plan_moves
from foreword.contracts.jobs import JobRun, Nightly
from foreword.engine import Engine
from foreword.forget.expiry import has_expiry_work, plan_expiry
from foreword.queue.outcome import Item, Outcome
from foreword.store.memories import Change
from foreword.store.payloads import (
    ConsolidateUser,
    ExpireUser,
    StartCompression,
    StartConsolidation,
    StartExpiry,
)
from foreword.store.runs import run_counts, start_run
from foreword.store.tables import users
from foreword.store.tallies import tally
from foreword.store.users import Access, User, user_by_id
from foreword.store.work import EVERY_TENANT, enqueue

USER_BATCH = 200
PLAN_EXAMPLES = 100


Start = StartCompression | StartConsolidation | StartExpiry


@dataclass(frozen=True)
class _Stages:
    start: type[Start]
    plan: Callable[[Connection, User, datetime], Iterator[dict[str, Any]]]  # each has an `action`
    queue: Callable[[Connection, User, datetime], None]  # one user's share


def _queue_compression(connection: Connection, user: User, now: datetime) -> None:
    """A summary is also made as its session grows, so a run is credited only with asking for it."""
    long = {"sessions": sum(1 for _ in plan_compression(connection, user, now))}
    queue_compression(connection, user, now)
    tally(connection, run_counts(connection, "compress", user.tenant, long))


def _queue_consolidation(connection: Connection, user: User, now: datetime) -> None:
    if not user.collection:
        Change(connection, user, now, "consolidate").queue(
            ConsolidateUser(), "nightly", once=user.id, revive=True
        )


def _queue_expiry(connection: Connection, user: User, now: datetime) -> None:
    if has_expiry_work(connection, user, now):
        Change(connection, user, now, "expire").queue(ExpireUser(), "nightly", once=user.id, revive=True)


_STAGES = {
    "compress": _Stages(StartCompression, plan_compression, _queue_compression),
    "consolidate": _Stages(StartConsolidation, plan_moves, _queue_consolidation),
    "expire": _Stages(StartExpiry, plan_expiry, _queue_expiry),
}


def start(connection: Connection, job: Nightly, tenant: str, now: datetime) -> None:
    enqueue(
        connection, _STAGES[job].start(), "nightly", now, tenant=tenant, once=f"tenant:{tenant}", revive=True
    )
    start_run(connection, job, tenant, now)


def request_run(engine: Engine, access: Access, job: Nightly, dry_run: bool) -> JobRun:
    access.admit_tenant()
    engine.uses.flush()
    counts: Counter[str] = Counter()
    examples: list[dict[str, Any]] = []
    if dry_run:
        with engine.db.read() as connection:
            for step in _plan(connection, access, job, engine.clock()):
                counts[step["action"]] += 1
                if len(examples) < PLAN_EXAMPLES:
                    examples.append(step)
    else:
        with engine.db.write() as connection:
            start(connection, job, access.tenant, engine.clock())
    return {"job": job, "dry_run": dry_run, "counts": dict(counts), "examples": examples}


def _plan(connection: Connection, access: Access, job: Nightly, now: datetime) -> Iterator[dict[str, Any]]:
    for id in connection.scalars(select(users.c.id).where(access.covers(users))).all():
        if user := user_by_id(connection, id):
            owner = {"collection": user.collection} if user.collection else {"user_id": user.name}
            yield from (owner | step for step in _STAGES[job].plan(connection, user, now))


def queue_users(engine: Engine, item: Item[Start]) -> Outcome:
    """Queue the job for the next batch of users."""
    engine.uses.flush()
    now = engine.clock()
    statement = select(users.c.id).where(users.c.id > item.payload.after)
    if item.tenant != EVERY_TENANT:
        statement = statement.where(users.c.tenant == item.tenant)
    with engine.db.read() as connection:
        ids = connection.scalars(statement.order_by(users.c.id).limit(USER_BATCH)).all()
    for id in ids:
        with engine.db.write(durable=False) as connection:
            if user := user_by_id(connection, id, lock=True):
                _STAGES[item.payload.job].queue(connection, user, now)
    return Outcome(more=type(item.payload)(after=ids[-1]) if len(ids) == USER_BATCH else None)

"""The three jobs that go through every user: starting them, and asking what they would do."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from foreword.consolidate.compress import compress_session, plan_compression, queue_compression
from foreword.consolidate.tiers import consolidate_user, plan_moves
from foreword.contracts.jobs import JobRun, Nightly
from foreword.engine import Engine
from foreword.forget.expiry import expire_user, has_expiry_work, plan_expiry
from foreword.queue.outcome import Item, Outcome
from foreword.store.tables import users
from foreword.store.users import Access, User, user_by_id
from foreword.store.work import EVERY_TENANT, enqueue

USER_BATCH = 200
PLAN_EXAMPLES = 100


@dataclass(frozen=True)
class _Stages:
    plan: Callable[[Connection, User, datetime], Iterator[dict[str, Any]]]  # each has an `action`
    run: Callable[[Engine, Item], Outcome]


_STAGES = {
    "compress": _Stages(plan_compression, compress_session),
    "consolidate": _Stages(plan_moves, consolidate_user),
    "expire": _Stages(plan_expiry, expire_user),
}


def start(connection: Connection, job: Nightly, tenant: str, now: datetime) -> None:
    enqueue(connection, job, "nightly", now, tenant=tenant, once=f"tenant:{tenant}", revive=True)


def request_run(engine: Engine, access: Access, job: Nightly, dry_run: bool) -> JobRun:
    access.admit_tenant()
    engine.uses.flush()
    now = engine.clock()
    counts: Counter[str] = Counter()
    examples: list[dict[str, Any]] = []
    if dry_run:
        with engine.db.read() as connection:
            for id in connection.scalars(select(users.c.id).where(access.covers(users))).all():
                if user := user_by_id(connection, id):
                    for step in _STAGES[job].plan(connection, user, now):
                        counts[step["action"]] += 1
                        if len(examples) < PLAN_EXAMPLES:
                            examples.append({"user_id": user.name, **step})
    else:
        with engine.db.write() as connection:
            start(connection, job, access.tenant, now)
    return {"job": job, "dry_run": dry_run, "counts": dict(counts), "examples": examples}


def run(job: Nightly, engine: Engine, item: Item) -> Outcome:
    """Do one user's share, or hand out the next users' shares."""
    if item.owner is not None:
        return _STAGES[job].run(engine, item)
    engine.uses.flush()
    now = engine.clock()
    statement = select(users.c.id).where(users.c.id > item.payload.get("after", 0))
    if item.tenant != EVERY_TENANT:
        statement = statement.where(users.c.tenant == item.tenant)
    with engine.db.read() as connection:
        ids = connection.scalars(statement.order_by(users.c.id).limit(USER_BATCH)).all()
    for id in ids:
        with engine.db.write(durable=False) as connection:
            user = user_by_id(connection, id, lock=True)
            if user and job == "compress":
                queue_compression(connection, user, now)
            elif user and (job == "consolidate" or has_expiry_work(connection, user, now)):
                enqueue(connection, job, "nightly", now, tenant=user.tenant, owner=id, once=id, revive=True)
    return Outcome(more={"after": ids[-1]} if len(ids) == USER_BATCH else None)

"""Firing the schedule once, however many processes ask, and whatever times were missed or misread."""

import logging
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Column, ColumnElement, select

from foreword.engine import Engine
from foreword.jobs.nightly import start
from foreword.schedules import SCHEDULE
from foreword.store.sql import upsert
from foreword.store.tables import spaces, tallies, ticks, work
from foreword.store.tallies import LAST_SUCCESS
from foreword.store.work import EVERY_TENANT, LANES, NOT_FAILED

SKEW = timedelta(minutes=5)  # that the clocks of a fleet may differ by
LONGEST_WAIT = timedelta(minutes=15)  # of work that is put off on purpose
log = logging.getLogger(__name__)


def fire_due(engine: Engine) -> None:
    now = engine.clock()
    with engine.db.read() as connection:
        fired: dict[str, datetime] = dict(connection.execute(select(ticks)).all())
    for job, when in SCHEDULE.items():
        if job in fired and when.latest(now) <= fired[job] <= now + SKEW:
            continue
        with engine.db.write() as connection:
            if job not in fired:  # a new store has missed nothing
                connection.execute(
                    upsert(connection, ticks).values(job=job, fired_at=now).on_conflict_do_nothing()
                )
                continue
            claim = (
                ticks.update().where(ticks.c.job == job, ticks.c.fired_at == fired[job]).values(fired_at=now)
            )
            if connection.execute(claim).rowcount:
                start(connection, job, EVERY_TENANT, now)


def pull_back(engine: Engine) -> None:
    """Set back the times that were stored while a clock ran ahead, since work would wait for them."""
    now, lease = engine.clock(), timedelta(seconds=engine.settings.lease_seconds)
    soon, later = now + SKEW, now + SKEW + max(LONGEST_WAIT, lease)
    pending = work.c.lane.in_(LANES) & NOT_FAILED
    succeeded = tallies.c.name == LAST_SUCCESS  # the alerts on the schedule go by these
    ahead: list[tuple[Column[Any], ColumnElement[bool], dict[str, object]]] = [
        (work.c.due_at, pending & (work.c.due_at > later), {"due_at": now, "created_at": now}),
        (spaces.c.seen_at, spaces.c.seen_at > soon, {"seen_at": now}),
        (spaces.c.count_after, spaces.c.count_after > later, {"count_after": None}),
        (tallies.c.value, succeeded & (tallies.c.value > soon.timestamp()), {"value": now.timestamp()}),
    ]
    with engine.db.read() as connection:
        found = [each for each in ahead if connection.scalar(select(each[0]).where(each[1]).limit(1))]
    for column, condition, present in found:
        log.warning("a clock was ahead, so %s is set back to the present", column)
        with engine.db.write(durable=False) as connection:
            connection.execute(column.table.update().where(condition).values(present))

"""Firing the schedule once, however many processes ask, and making up for a time that was missed."""

from datetime import datetime

from celery.schedules import crontab
from sqlalchemy import select

from foreword.engine import Engine
from foreword.jobs.nightly import start
from foreword.schedules import SCHEDULE
from foreword.store.sql import upsert
from foreword.store.tables import ticks
from foreword.store.work import EVERY_TENANT


def fire_due(engine: Engine) -> None:
    now = engine.clock()
    with engine.db.read() as connection:
        fired: dict[str, datetime] = dict(connection.execute(select(ticks)).all())
    for job, when in SCHEDULE.items():
        if job in fired and not _has_come(when, fired[job], now):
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


def _has_come(when: crontab, since: datetime, now: datetime) -> bool:
    on_our_clock = crontab(when.minute, when.hour, when.day_of_week, nowfun=lambda: now)
    return bool(on_our_clock.remaining_estimate(since).total_seconds() <= 0)

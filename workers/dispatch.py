"""Telling a fleet's workers about work. A message that is lost here is sent again by the sweep."""

import logging
import queue
import threading
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from celery import Celery
from kombu.exceptions import OperationalError
from sqlalchemy import or_, select

from foreword.engine import Engine
from foreword.store.database import QUEUED
from foreword.store.sql import among
from foreword.store.tables import work
from foreword.store.work import LANES
from foreword.workers.application import app

RESEND_BATCH = 500
log = logging.getLogger(__name__)


class Dispatcher:
    """Publishes from a thread of its own, so that no request waits for Redis."""

    def __init__(self, engine: Engine) -> None:
        self._celery = Celery("foreword", set_as_current=False)
        self._celery.conf.update({**app.conf.changes, "broker_url": engine.settings.redis_url})
        self._batches: queue.SimpleQueue[Sequence[tuple[int, str, str]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._publish, daemon=True)
        engine.db.on_queued = self._batches.put

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._batches.put(None)
        self._thread.join(timeout=5)

    def _publish(self) -> None:
        while (batch := self._batches.get()) is not None:
            try:
                for id, job, lane in batch:
                    self._celery.send_task(f"job.{job}", [id], queue=lane, retry=False)
            except OperationalError:
                log.warning("Redis is out of reach, so work waits for the sweep")


def resend_due(engine: Engine) -> None:
    now = engine.clock()
    unsent = or_(
        work.c.sent_at.is_(None), work.c.sent_at <= now - timedelta(seconds=engine.settings.lease_seconds)
    )
    for lane in LANES:
        due = select(work.c.id).where(work.c.lane == lane, ~work.c.failed, work.c.due_at <= now)
        oldest = due.order_by(work.c.due_at).limit(RESEND_BATCH)
        with engine.db.write(durable=False) as connection:
            ids = connection.scalars(oldest).all()
            send = work.update().where(among(work.c.id, ids), unsent).values(sent_at=now)
            sent = connection.execute(send.returning(work.c.id, work.c.job, work.c.lane))
            connection.info[QUEUED].extend(map(tuple, sent))

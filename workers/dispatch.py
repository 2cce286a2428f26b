"""Telling a fleet's workers about work. Every process also sweeps, to send again whatever was lost."""

import logging
import queue
import threading
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Self

from celery import Celery
from kombu.exceptions import OperationalError as BrokerUnreachable
from redis import RedisError
from sqlalchemy import or_, select

from foreword.engine import Engine
from foreword.logs import describe
from foreword.schedules import SWEEP_SECONDS
from foreword.store.database import QUEUED, UNREACHABLE
from foreword.store.tables import work
from foreword.store.work import LANES, Lane
from foreword.workers.application import CONFIGURATION, PRIORITIES

RESEND_BATCH = 500
STOP_SECONDS = 5
log = logging.getLogger(__name__)


class Dispatcher:
    """Publishes from a thread of its own, so that no request waits for Redis."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._celery = Celery("foreword", set_as_current=False, broker=engine.settings.redis_url)
        self._celery.conf.update(CONFIGURATION)
        self._batches: queue.SimpleQueue[Sequence[tuple[int, str, Any]] | None] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=run, daemon=True) for run in (self._publish, self._sweep)]
        engine.db.on_queued = self._batches.put

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._batches.put(None)
        for thread in self._threads:
            thread.join(STOP_SECONDS)

    def _publish(self) -> None:
        while (batch := self._batches.get()) is not None:
            try:
                for id, job, lane in batch:
                    self._celery.send_task(f"job.{job}", [id], queue=lane, priority=PRIORITIES[lane])
            except (BrokerUnreachable, RedisError):
                log.warning("Redis is out of reach, so work waits for the sweep")
                while not self._batches.empty():  # each would wait out its own timeout
                    if self._batches.get() is None:
                        return

    def _sweep(self) -> None:
        while not self._stopping.wait(min(SWEEP_SECONDS, self._engine.settings.lease_seconds / 3)):
            try:
                for lane in self._short_lanes():
                    _resend_due(self._engine, lane)
            except (BrokerUnreachable, RedisError, *UNREACHABLE) as error:
                log.warning("the sweep will run again: %s", describe(error))

    def _short_lanes(self) -> list[Lane]:
        """Adding to a long queue would speed nothing up, and would fill Redis while no worker runs."""
        with self._celery.connection_for_write() as broker:
            channel = broker.ensure_connection(max_retries=0).default_channel
            return [lane for lane in LANES if channel.queue_declare(lane).message_count < RESEND_BATCH]


def _resend_due(engine: Engine, lane: Lane) -> None:
    now = engine.clock()
    long_ago = now - timedelta(seconds=engine.settings.lease_seconds)
    due = select(work.c.id).where(work.c.lane == lane, ~work.c.failed, work.c.due_at <= now)
    oldest = due.order_by(work.c.due_at).limit(RESEND_BATCH).with_for_update(skip_locked=True)
    send = work.update().where(
        work.c.id.in_(oldest), or_(work.c.sent_at.is_(None), work.c.sent_at <= long_ago)
    )
    with engine.db.write(durable=False) as connection:
        sent = connection.execute(send.values(sent_at=now).returning(work.c.id, work.c.job, work.c.lane))
        connection.info[QUEUED].extend(map(tuple, sent))

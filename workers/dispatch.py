"""Telling a fleet's workers about work. Every process also sweeps, to send again whatever was lost."""

import queue
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from celery import Celery
from sqlalchemy import or_, select

from foreword.engine import Engine
from foreword.settings import verified
from foreword.store.database import QUEUED
from foreword.store.rows import Lane
from foreword.store.tables import work
from foreword.store.work import LANES
from foreword.workers.application import CONFIGURATION, PRIORITIES
from foreword.workers.chores import Chores, log_failure

RESEND_BATCH = 500


class Dispatcher(Chores):
    """Publishes from a thread of its own, so that no request waits for Redis."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._celery = Celery(
            "foreword", set_as_current=False, broker=verified(engine.settings.redis_url or "")
        )
        self._celery.conf.update(CONFIGURATION)
        self._batches: queue.SimpleQueue[Sequence[tuple[int, str, Any]] | None] = queue.SimpleQueue()
        engine.db.on_queued = self._batches.put
        self._add_thread(self._publish)
        self._add_thread(self._repeat, "sweep", self._sweep)
        self._add_thread(self._repeat, "heartbeat", lambda: engine.note_space(seen_at=engine.clock()))

    def _interrupt(self) -> None:
        self._batches.put(None)

    def _publish(self) -> None:
        while (batch := self._batches.get()) is not None:
            try:
                for id, job, lane in batch:
                    self._celery.send_task(f"job.{job}", [id], queue=lane, priority=PRIORITIES[lane])
            except Exception as error:  # noqa: BLE001 (the thread must outlast it)
                log_failure("publisher", error)  # the sweep sends the work again
                while not self._batches.empty():  # each would wait out its own timeout
                    if self._batches.get() is None:
                        return

    def _sweep(self) -> None:
        with self._celery.connection_for_write() as broker:
            channel = broker.ensure_connection(max_retries=0).default_channel
            for lane in LANES:
                # Adding to a long queue would speed nothing up, and would fill Redis while no worker runs.
                if channel.queue_declare(lane).message_count < RESEND_BATCH:
                    _resend_due(self._engine, lane)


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

"""Noticing that the index has lost points, or that the embedding model has changed, and queuing the cure."""

import logging
import time

from sqlalchemy import func, select

from foreword.engine import Engine
from foreword.store.tables import signatures, spaces, work
from foreword.store.work import EVERY_TENANT, enqueue

REST_FACTOR = 20  # counting a large store is slow, so it gets a twentieth of the time at most
log = logging.getLogger(__name__)


class Audit:
    """Call it every few seconds."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._rest_until = 0.0

    def __call__(self) -> None:
        engine, now = self._engine, self._engine.clock()
        under_way = select(work.c.id).where(work.c.name == f"reindex:{engine.space}", ~work.c.failed)
        with engine.db.read() as connection:
            if connection.scalar(under_way):
                return
            listed = connection.execute(select(spaces)).all()
        payload: dict[str, object] = {"space": engine.space}
        if self._has_lost_points():
            log.warning("the index has lost points, so it is being refilled from SQL")
        elif any(not row.ready if row.space == engine.space else row.seen_at for row in listed):
            payload["catch_up_at"] = now.timestamp()  # another model's workers may have taken index jobs
        else:
            return
        with engine.db.write() as connection:
            enqueue(
                connection,
                "reindex",
                "bulk",
                now,
                tenant=EVERY_TENANT,
                payload=payload,
                once=engine.space,
                revive=True,
            )

    def _has_lost_points(self) -> bool:
        """A point is stored before its signature and deleted after it, so there are never fewer points."""
        if time.monotonic() < self._rest_until:
            return False
        started = time.monotonic()
        # The two stores cannot be counted at one instant, so a shortfall must show three times.
        lost = all(self._count_signatures() > self._engine.index.count() for _ in range(3))
        self._rest_until = time.monotonic() + REST_FACTOR * (time.monotonic() - started)
        return lost

    def _count_signatures(self) -> int:
        counted = select(func.count()).where(signatures.c.space == self._engine.space)
        with self._engine.db.read() as connection:
            return connection.execute(counted).scalar_one()

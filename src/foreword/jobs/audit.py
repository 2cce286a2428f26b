"""Noticing that the index has lost points, or that the embedding model has changed, and queuing the cure."""

import logging
import time
from datetime import timedelta

from sqlalchemy import func, select

from foreword.engine import Engine
from foreword.store.payloads import Reindex
from foreword.store.rows import Lane, SpaceRow
from foreword.store.sql import fetch
from foreword.store.tables import signatures, spaces, work
from foreword.store.work import EVERY_TENANT, enqueue

SLOW_COUNT_SECONDS = 0.25
REST_FACTOR = 20  # after a slow count, all processes rest this many times as long
log = logging.getLogger(__name__)


def audit(engine: Engine) -> None:
    """Every process calls this every few seconds."""
    now, space = engine.clock(), engine.space
    with engine.db.read() as connection:
        if connection.scalar(select(work.c.id).where(work.c.name == f"reindex:{space}", ~work.c.failed)):
            return
        others = {row.space: row for row in fetch(connection, SpaceRow, select(spaces))}
    if (own := others.pop(space, None)) is None:
        return  # the next heartbeat lists it again
    payload = Reindex(space=space)
    lane: Lane = "bulk"
    if (own.count_after or now) <= now and _has_lost_points(engine):
        log.warning("the index has lost points, so it is being refilled from SQL")
        lane = "index"  # every read is missing memories, so this cannot wait behind fresh messages
    elif not own.ready or any(other.seen_at for other in others.values()):
        # Another model's workers may have taken index jobs.
        payload = Reindex(space=space, catch_up_at=now.timestamp())
    else:
        return
    with engine.db.write() as connection:
        enqueue(connection, payload, lane, now, tenant=EVERY_TENANT, once=space, revive=True)


def _has_lost_points(engine: Engine) -> bool:
    """A point is stored before its signature and deleted after it, so there are never fewer points."""
    started = time.monotonic()
    # The two stores cannot be counted at one instant, so a shortfall must show three times.
    if all(_count_signatures(engine) > engine.index.count() for _ in range(3)):
        return True
    if (seconds := time.monotonic() - started) > SLOW_COUNT_SECONDS:
        engine.note_space(count_after=engine.clock() + timedelta(seconds=REST_FACTOR * seconds))
    return False


def _count_signatures(engine: Engine) -> int:
    with engine.db.read() as connection:
        return connection.execute(select(func.count()).where(signatures.c.space == engine.space)).scalar_one()

"""Noticing that the index is incomplete, damaged or out of date, and queuing the cure."""

import logging
import random
import time
from datetime import timedelta

from sqlalchemy import func, select

from foreword.engine import Engine
from foreword.errors import IndexDamaged
from foreword.index import points
from foreword.index.protocol import Lookup, Point
from foreword.store.payloads import Reindex
from foreword.store.rows import Lane, MemoryRow, SpaceRow
from foreword.store.sql import fetch, fetch_pairs
from foreword.store.tables import memories, signatures, spaces, work
from foreword.store.work import EVERY_TENANT, enqueue

SAMPLE = 4  # points that each audit compares with their signatures
SLOW_COUNT_SECONDS = 0.25
REST_FACTOR = 20  # after a slow count, all processes rest this many times as long
log = logging.getLogger(__name__)


def audit(engine: Engine) -> None:
    """Every process calls this every few seconds."""
    now, space = engine.clock(), engine.space
    _renew_signatures(engine)
    if _is_queued(engine, space):
        return
    with engine.db.read() as connection:
        others = {row.space: row for row in fetch(connection, SpaceRow, select(spaces))}
    if (own := others.pop(space, None)) is None:
        return  # the next heartbeat lists it again
    payload = Reindex(space=space)
    lane: Lane = "bulk"
    if (own.count_after or now) <= now and _needs_refill(engine):
        log.warning("the index has lost points or is damaged, so it is being refilled from SQL")
        lane = "index"  # every read is missing memories, so this cannot wait behind fresh messages
    elif not own.ready or any(other.seen_at for other in others.values()):
        # Another model's workers may have taken index jobs.
        payload = Reindex(space=space, catch_up_at=now.timestamp())
    else:
        return
    _queue(engine, payload, lane, space)


def _renew_signatures(engine: Engine) -> None:
    name = f"outdated:{engine.space}"
    outdated = (signatures.c.space == engine.space) & (signatures.c.version < points.SIGNATURE_VERSION)
    with engine.db.read() as connection:
        found = connection.scalar(
            select(signatures.c.version).where(outdated).order_by(signatures.c.version).limit(1)
        )
    if found is not None and not _is_queued(engine, name):
        _queue(engine, Reindex(space=engine.space, outdated=True), "bulk", name)


def _is_queued(engine: Engine, name: str) -> bool:
    with engine.db.read() as connection:
        return bool(
            connection.scalar(select(work.c.id).where(work.c.name == f"reindex:{name}", ~work.c.failed))
        )


def _queue(engine: Engine, payload: Reindex, lane: Lane, name: str) -> None:
    with engine.db.write() as connection:
        enqueue(connection, payload, lane, engine.clock(), tenant=EVERY_TENANT, once=name, revive=True)


def _needs_refill(engine: Engine) -> bool:
    """The two stores cannot be read at one instant, so a difference must show three times."""
    started = time.monotonic()
    try:
        count = _count_signatures(engine)
        # A point is stored before its signature and deleted after it, so there are never fewer points.
        if count > engine.index.count() and all(
            _count_signatures(engine) > engine.index.count() for _ in range(2)
        ):
            return True
        damaged = any(all(_differs(engine, key) for _ in range(3)) for key in _sample(engine, count))
    except IndexDamaged:
        damaged = True
    if damaged and not engine.settings.fleet:
        engine.index.drop()  # writing over damaged files might not mend them
    if (seconds := time.monotonic() - started) > SLOW_COUNT_SECONDS:
        engine.note_space(count_after=engine.clock() + timedelta(seconds=REST_FACTOR * seconds))
    return damaged


def _sample(engine: Engine, count: int) -> list[int]:
    listed = select(signatures.c.memory).where(signatures.c.space == engine.space)
    with engine.db.read() as connection:
        return list(
            connection.scalars(listed.offset(random.randint(0, max(count - SAMPLE, 0))).limit(SAMPLE))
        )


def _differs(engine: Engine, key: int) -> bool:
    """A signature that is outdated does not count, as its point may already be the new one."""
    current = (signatures.c.space == engine.space) & (signatures.c.version == points.SIGNATURE_VERSION)
    statement = (
        select(memories, signatures.c.signature).join(signatures).where(memories.c.key == key, current)
    )
    with engine.db.read() as connection:
        found = fetch_pairs(connection, MemoryRow, statement)
    return any(not _is_found(engine, points.point_of(row, signature)) for row, signature in found)


def _is_found(engine: Engine, point: Point) -> bool:
    lookups = [Lookup(vector, 1, key=point.key) for vector in (point.dense, point.sparse)]
    by_meaning, by_terms = engine.index.search(point.owner, lookups)
    expected = sum(value * value for value in point.dense)
    alike = any(abs(score - expected) < 0.01 for _, score in by_meaning)
    return alike and bool(by_terms) == bool(point.sparse.indices)


def _count_signatures(engine: Engine) -> int:
    with engine.db.read() as connection:
        return connection.execute(select(func.count()).where(signatures.c.space == engine.space)).scalar_one()

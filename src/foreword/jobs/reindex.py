"""The reindex job: rebuild the index from SQL, a batch at a time, while reads go on."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, true

from foreword.contracts.jobs import JobRun
from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.index import points
from foreword.index.points import sign_each
from foreword.ingest.indexing import store_signed
from foreword.queue.outcome import Item, Outcome
from foreword.store.keys import MAX_KEY
from foreword.store.payloads import Reindex
from foreword.store.rows import MemoryRow, SpaceRow
from foreword.store.spaces import SILENT_LEASES
from foreword.store.sql import fetch_one, fetch_pairs
from foreword.store.tables import memories, signatures, spaces, work
from foreword.store.users import DEFAULT_TENANT, Access
from foreword.store.work import enqueue

BATCH = 256
DROP_BATCH = 5_000


def request_reindex(engine: Engine, access: Access, dry_run: bool) -> JobRun:
    """The default tenant is the operator's, so its request covers all tenants."""
    access.admit_tenant()
    payload = Reindex(tenant=None if access.tenant == DEFAULT_TENANT else access.tenant)
    counts = {}
    if dry_run:
        with engine.db.read() as connection:
            counted = select(func.count()).where(access.covers(memories))
            counts["memories"] = connection.execute(counted).scalar_one()
    else:
        with engine.db.write() as connection:
            once = f"tenant:{access.tenant}"
            enqueue(connection, payload, "bulk", engine.clock(), tenant=access.tenant, once=once, revive=True)
    return {"job": "reindex", "dry_run": dry_run, "counts": counts, "examples": []}


def rebuild(engine: Engine) -> Iterator[int]:
    """The whole job, in this process. Yields the size of each batch."""
    payload: Reindex | None = Reindex()
    while payload is not None:
        handled, payload = _next_batch(engine, payload)
        yield handled
    engine.note_space(ready=True)


def reindex(engine: Engine, item: Item[Reindex]) -> Outcome:
    if item.payload.space not in (None, engine.space):
        raise IndexUnavailable("this worker has another embedding model than the one being indexed")
    handled, more = _next_batch(engine, item.payload)
    if more is None and item.payload.catch_up_at is not None:
        engine.note_space(ready=True)
        if _drop_unused(engine, datetime.fromtimestamp(item.payload.catch_up_at, UTC)):
            more = item.payload.model_copy(update={"after": MAX_KEY})
    return Outcome({"memories": handled}, more)


def _next_batch(engine: Engine, payload: Reindex) -> tuple[int, Reindex | None]:
    """Stored signatures are copied, and only the rest embedded. A new row is left to its own index job."""
    in_space = (signatures.c.memory == memories.c.key) & (signatures.c.space == engine.space)
    only_missing = payload.outdated or payload.catch_up_at is not None
    if payload.outdated:
        in_space &= signatures.c.version >= points.SIGNATURE_VERSION
    statement = (
        select(memories, signatures.c.signature)
        .outerjoin(signatures, in_space)
        .where(memories.c.key > payload.after, memories.c.unindexed.is_(None))
        .where(memories.c.tenant == payload.tenant if payload.tenant else true())
        .where(signatures.c.memory.is_(None) if only_missing else true())
    )
    with engine.db.read() as connection:
        rows = fetch_pairs(connection, MemoryRow, statement.order_by(memories.c.key).limit(BATCH))
    signed, failure = sign_each(engine.embedder, [row for row, signature in rows if signature is None])
    edited = store_signed(engine, signed, [(row, signature) for row, signature in rows if signature])
    if failure:
        raise failure
    if edited:  # since they were read, so the next batch begins with the first of them
        after = min(edited) - 1
        return sum(row.key <= after for row, _ in rows), payload.model_copy(update={"after": after})
    return len(rows), payload.model_copy(update={"after": rows[-1][0].key}) if len(rows) == BATCH else None


def _drop_unused(engine: Engine, since: datetime) -> bool:
    """Remove a batch of a space whose processes had all stopped by `since`. False when there is none."""
    unused = select(spaces).where(spaces.c.space != engine.space, spaces.c.seen_at.is_not(None))
    if engine.settings.fleet:
        silence = timedelta(seconds=SILENT_LEASES * engine.settings.lease_seconds)
        unused = unused.where(spaces.c.seen_at < since - silence)
    with engine.db.write() as connection:
        if (old := fetch_one(connection, SpaceRow, unused.limit(1).with_for_update())) is None:
            return False
        its_row, its_signatures = spaces.c.space == old.space, signatures.c.space == old.space
        connection.execute(spaces.update().where(its_row).values(ready=False))
        connection.execute(work.delete().where(work.c.name == f"reindex:{old.space}"))
        some = select(signatures.c.memory).where(its_signatures).limit(DROP_BATCH)
        some = some.with_for_update(skip_locked=True)  # or it could deadlock with an erasure
        if connection.execute(
            signatures.delete().where(its_signatures, signatures.c.memory.in_(some))
        ).rowcount:
            return True
    if index := engine.other_indexes().get(old.space):
        index.drop()
    with engine.db.write() as connection:
        connection.execute(spaces.delete().where(its_row, spaces.c.seen_at == old.seen_at))
    return True

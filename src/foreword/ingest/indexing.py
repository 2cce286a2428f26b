"""The index job: embed memories, put them in Qdrant, and keep their signatures in SQL."""

import time
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection, bindparam, select, text

from foreword.engine import Engine
from foreword.errors import EmbeddingFailed
from foreword.index import points
from foreword.index.points import point_of, sign_each
from foreword.queue.outcome import TURN_SECONDS, Item, Outcome, Result
from foreword.store.memories import INDEX_BATCH
from foreword.store.payloads import IndexMemories
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import memories, signatures, users

_WANTED = among(memories.c.key, "keys")
_SIGNED = (signatures.c.memory == memories.c.key) & (signatures.c.space == bindparam("space"))
_UNSIGNED = select(memories).outerjoin(signatures, _SIGNED).where(_WANTED, signatures.c.memory.is_(None))
_VERSIONS = select(memories.c.key, memories.c.version).where(_WANTED)
_MARK_INDEXED = memories.update().where(_WANTED).values(unindexed=None)
_LOCK = select(users.c.id).where(among(users.c.id, "owners")).with_for_update(key_share=True)
_LOCK_FREE = _LOCK.with_for_update(key_share=True, skip_locked=True)
# As text, because SQLAlchemy compiles its own upserts afresh for each call.
_KEEP = text(
    "INSERT INTO signatures (tenant, owner, memory, space, signature, version) "
    "VALUES (:tenant, :owner, :memory, :space, :signature, :version) ON CONFLICT (memory, space) DO UPDATE "
    "SET signature = excluded.signature, version = excluded.version "
    "WHERE signatures.version < excluded.version"
)


def index_memories(engine: Engine, items: Sequence[Item[IndexMemories]]) -> list[Result]:
    """Any users' items, with one read, one call to Qdrant and one write between them."""
    with engine.db.read() as connection:
        wanted = {"keys": [key for item in items for key in item.payload.keys], "space": engine.space}
        unsigned = {row.key: row for row in fetch(connection, MemoryRow, _UNSIGNED, wanted)}
    signed: dict[int, tuple[MemoryRow, bytes]] = {}
    failures: dict[int, EmbeddingFailed] = {}
    until = time.monotonic() + TURN_SECONDS
    for key in dict.fromkeys(key for item in items for key in item.payload.keys if key in unsigned):
        if items[0].lane == "bulk":
            engine.traffic.give_way(items[0].tenant)
        done, failure = sign_each(engine.embedder, [unsigned[key]])
        if failure:
            failures[key] = failure
        else:
            signed[key] = done[0]
        if signed and time.monotonic() > until:
            break
    changed = set(store_signed(engine, list(signed.values())))

    def result(payload: IndexMemories) -> Result:
        keys = [key for key in payload.keys if key in unsigned]
        left = [key for key in keys if key not in signed or key in changed]
        if left and all(key in failures for key in left):
            return failures[left[0]]
        if keys and not any(key in signed for key in keys):
            return None
        return Outcome({"memories": len(keys) - len(left)}, IndexMemories(keys=left) if left else None)

    return [result(item.payload) for item in items]


def index_keys(engine: Engine, keys: Sequence[int]) -> tuple[int, list[int]]:
    """Gives how many were indexed, and the keys of those that were edited meanwhile."""
    with engine.db.read() as connection:
        rows = fetch(connection, MemoryRow, _UNSIGNED, {"keys": keys, "space": engine.space})
    signed, failure = sign_each(engine.embedder, rows)
    edited = store_signed(engine, signed) if signed else []
    if failure:
        raise failure
    return len(signed) - len(edited), edited


def catch_up(engine: Engine, owner: int) -> bool:
    """For work that must see all that a user has said. False if more than a batch was waiting."""
    waiting = select(memories.c.key).where(memories.c.owner == owner, memories.c.unindexed.is_not(None))
    with engine.db.read() as connection:
        keys = connection.scalars(waiting.limit(INDEX_BATCH)).all()
    with suppress(EmbeddingFailed):  # its own job reports that
        return not index_keys(engine, keys)[0] or len(keys) < INDEX_BATCH
    return True


def store_signed(
    engine: Engine, signed: Sequence[tuple[MemoryRow, bytes]], stored: Sequence[tuple[MemoryRow, bytes]] = ()
) -> list[int]:
    """`stored` are signatures that SQL has already. Gives the keys of memories that were edited meanwhile."""
    both = sorted([*signed, *stored], key=lambda pair: pair[0].owner)
    engine.index.upsert([point_of(row, signature) for row, signature in both])
    new = {row.key for row, _ in signed}
    waiting, changed = {row.owner for row, _ in both}, list[int]()
    lock = _LOCK_FREE
    while waiting:
        # Together, the users whose locks are free. Then the others one by one, so that nothing deadlocks.
        owners = waiting if lock is _LOCK_FREE else {min(waiting)}
        with engine.db.write(durable=False) as connection:
            locked = set(connection.scalars(lock, {"owners": list(owners)}))
            settled = locked if lock is _LOCK_FREE else owners
            edited, erased = _record(
                connection, engine.space, [p for p in both if p[0].owner in settled], new
            )
        if erased:
            engine.index.delete(erased)  # the upsert above may have followed their purge
        waiting, changed, lock = waiting - settled, changed + edited, _LOCK
    return changed


def _record(
    connection: Connection, space: str, signed: Sequence[tuple[MemoryRow, bytes]], new: set[int]
) -> tuple[list[int], list[int]]:
    """Gives the keys of the memories that were edited meanwhile, and of those that were erased."""
    keys = [row.key for row, _ in signed]
    versions = dict(connection.execute(_VERSIONS, {"keys": keys}).all())
    changed = [row.key for row, _ in signed if versions.get(row.key, row.version) != row.version]
    fresh = [
        {
            "tenant": row.tenant,
            "owner": row.owner,
            "memory": row.key,
            "space": space,
            "signature": signature,
            "version": points.SIGNATURE_VERSION,
        }
        for row, signature in signed
        if versions.get(row.key) == row.version and row.key in new
    ]
    if fresh:
        connection.execute(_KEEP, fresh)
        connection.execute(_MARK_INDEXED, {"keys": [row["memory"] for row in fresh]})
    if changed:
        stale = among(signatures.c.memory, changed) & (signatures.c.space == space)
        connection.execute(signatures.delete().where(stale))
    return changed, [key for key in keys if key not in versions]

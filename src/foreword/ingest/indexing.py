"""The index job: embed memories, put them in Qdrant, and keep their signatures in SQL."""

from collections.abc import Sequence
from itertools import groupby

from sqlalchemy import bindparam, select

from foreword.engine import Engine
from foreword.index.points import point_of, sign_each
from foreword.queue.outcome import Item, Outcome
from foreword.store.payloads import IndexFacts, IndexMemories
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import memories, signatures
from foreword.store.users import user_by_id

_WANTED = among(memories.c.key, "keys")
_SIGNED = (signatures.c.memory == memories.c.key) & (signatures.c.space == bindparam("space"))
_UNSIGNED = select(memories).outerjoin(signatures, _SIGNED).where(_WANTED, signatures.c.memory.is_(None))
_VERSIONS = (
    select(memories.c.key, memories.c.version, signatures.c.memory)
    .outerjoin(signatures, _SIGNED)
    .where(_WANTED)
)
_MARK_INDEXED = memories.update().where(_WANTED).values(unindexed=None)


def index_memories(engine: Engine, item: Item[IndexMemories | IndexFacts]) -> Outcome:
    with engine.db.read() as connection:
        rows = fetch(connection, MemoryRow, _UNSIGNED, {"keys": item.payload.keys, "space": engine.space})
    signed, failure = sign_each(engine.embedder, rows)
    changed = store_signed(engine, signed)
    if failure:
        raise failure
    again = type(item.payload)(keys=changed) if changed else None
    return Outcome({"memories": len(signed) - len(changed)}, again)


def store_signed(engine: Engine, signed: Sequence[tuple[MemoryRow, bytes]]) -> list[int]:
    """Gives the keys of memories that were edited meanwhile, whose points are now stale."""
    engine.index.upsert([point_of(row, signature) for row, signature in signed])
    by_owner = groupby(sorted(signed, key=lambda pair: pair[0].owner), lambda pair: pair[0].owner)
    return [key for owner, theirs in by_owner for key in _record(engine, owner, list(theirs))]


def _record(engine: Engine, owner: int, signed: Sequence[tuple[MemoryRow, bytes]]) -> list[int]:
    keys = [row.key for row, _ in signed]
    with engine.db.write(durable=False) as connection:
        user = user_by_id(connection, owner, lock=True)
        found = connection.execute(_VERSIONS, {"keys": keys, "space": engine.space}).all()
        versions = {key: version for key, version, _ in found}
        done = {key for _, _, key in found}
        changed = [row.key for row, _ in signed if versions.get(row.key, row.version) != row.version]
        fresh = [
            {
                "tenant": row.tenant,
                "owner": owner,
                "memory": row.key,
                "space": engine.space,
                "signature": signature,
            }
            for row, signature in signed
            if user and versions.get(row.key) == row.version and row.key not in done
        ]
        if fresh:
            connection.execute(signatures.insert(), fresh)
            connection.execute(_MARK_INDEXED, {"keys": [row["memory"] for row in fresh]})
        if changed:
            stale = among(signatures.c.memory, changed) & (signatures.c.space == engine.space)
            connection.execute(signatures.delete().where(stale))
    if erased := [key for key in keys if key not in versions]:
        engine.index.delete(erased)  # the upsert above may have followed their purge
    return changed

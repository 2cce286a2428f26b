"""The index job: embed memories, put them in Qdrant, and keep their signatures in SQL."""

from collections.abc import Sequence
from itertools import groupby

from sqlalchemy import bindparam, select

from foreword.engine import Engine
from foreword.index import points
from foreword.index.points import point_of, sign_each
from foreword.queue.outcome import Item, Outcome
from foreword.store.payloads import IndexFacts, IndexMemories
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch, upsert
from foreword.store.tables import memories, signatures
from foreword.store.users import user_by_id

_WANTED = among(memories.c.key, "keys")
_SIGNED = (signatures.c.memory == memories.c.key) & (signatures.c.space == bindparam("space"))
_UNSIGNED = select(memories).outerjoin(signatures, _SIGNED).where(_WANTED, signatures.c.memory.is_(None))
_VERSIONS = select(memories.c.key, memories.c.version).where(_WANTED)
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


def store_signed(
    engine: Engine, signed: Sequence[tuple[MemoryRow, bytes]], stored: Sequence[tuple[MemoryRow, bytes]] = ()
) -> list[int]:
    """`stored` are signatures that SQL has already. Gives the keys of memories that were edited meanwhile."""
    both = sorted([*signed, *stored], key=lambda pair: pair[0].owner)
    engine.index.upsert([point_of(row, signature) for row, signature in both])
    new = {row.key for row, _ in signed}
    by_owner = groupby(both, lambda pair: pair[0].owner)
    return [key for owner, theirs in by_owner for key in _record(engine, owner, list(theirs), new)]


def _record(
    engine: Engine, owner: int, signed: Sequence[tuple[MemoryRow, bytes]], new: set[int]
) -> list[int]:
    keys = [row.key for row, _ in signed]
    with engine.db.write(durable=False) as connection:
        user = user_by_id(connection, owner, lock=True)
        versions = dict(connection.execute(_VERSIONS, {"keys": keys}).all())
        changed = [row.key for row, _ in signed if versions.get(row.key, row.version) != row.version]
        fresh = [
            {
                "tenant": row.tenant,
                "owner": owner,
                "memory": row.key,
                "space": engine.space,
                "signature": signature,
                "version": points.SIGNATURE_VERSION,
            }
            for row, signature in signed
            if user and versions.get(row.key) == row.version and row.key in new
        ]
        if fresh:
            insert = upsert(connection, signatures)
            newer = {"signature": insert.excluded.signature, "version": insert.excluded.version}
            older = signatures.c.version < insert.excluded.version
            connection.execute(
                insert.on_conflict_do_update(index_elements=["memory", "space"], set_=newer, where=older),
                fresh,
            )
            connection.execute(_MARK_INDEXED, {"keys": [row["memory"] for row in fresh]})
        if changed:
            stale = among(signatures.c.memory, changed) & (signatures.c.space == engine.space)
            connection.execute(signatures.delete().where(stale))
    if erased := [key for key in keys if key not in versions]:
        engine.index.delete(erased)  # the upsert above may have followed their purge
    return changed

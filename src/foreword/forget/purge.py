"""The purge job: remove deleted data from the index and from the database's files."""

from foreword.engine import Engine
from foreword.queue.outcome import Item, Outcome
from foreword.store.memories import Change
from foreword.store.payloads import PurgeMemories, PurgeUser, ScrubDatabase
from foreword.store.work import enqueue


def queue_purge(change: Change, points: PurgeMemories | PurgeUser | None = None) -> None:
    """The work has no owner, since it must outlive an erased user."""
    connection, now, tenant = change.connection, change.now, change.user.tenant
    if points:
        enqueue(connection, points, "nightly", now, tenant=tenant)
    if connection.dialect.name == "sqlite":
        enqueue(connection, ScrubDatabase(), "nightly", now, tenant=tenant, once=tenant, revive=True)


def purge_memories(engine: Engine, item: Item[PurgeMemories]) -> Outcome:
    for index in (engine.index, *engine.other_indexes().values()):
        index.delete(item.payload.keys)
    return Outcome({"points": len(item.payload.keys)})


def purge_user(engine: Engine, item: Item[PurgeUser]) -> Outcome:
    for index in (engine.index, *engine.other_indexes().values()):
        index.delete_owner(item.payload.owner)
    return Outcome()


def scrub_database(engine: Engine, item: Item[ScrubDatabase]) -> Outcome:
    wait = engine.db.scrub()
    return Outcome() if wait is None else Outcome(more=item.payload, wait=wait)

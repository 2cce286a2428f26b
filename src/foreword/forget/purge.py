"""The purge job: what SQL has let go of leaves the index, and the database's files."""

from datetime import timedelta

from foreword.engine import Engine
from foreword.queue.outcome import Item, Outcome
from foreword.store.memories import Change
from foreword.store.work import enqueue

ROUTINE = ("expire", "rewind")  # too frequent to rewrite a whole file for


def queue_purge(change: Change, **points: object) -> None:
    """`points` is `keys` or `owner`. The work has no owner, since it must outlive an erased user."""
    connection, now, tenant = change.connection, change.now, change.user.tenant
    if points:
        enqueue(connection, "purge", "nightly", now, tenant=tenant, payload=points)
    if connection.dialect.name == "sqlite":
        rewrite = change.actor not in ROUTINE
        once = f"{rewrite}:{tenant}"
        enqueue(
            connection,
            "purge",
            "nightly",
            now,
            tenant=tenant,
            payload={"rewrite": rewrite},
            once=once,
            revive=True,
        )


def purge(engine: Engine, item: Item) -> Outcome:
    if "rewrite" in item.payload:
        if item.payload["rewrite"] and (rest := engine.db.rest_before_rewrite()):
            return Outcome(more=item.payload, wait=timedelta(seconds=rest))
        engine.db.scrub(rewrite=item.payload["rewrite"])
        return Outcome()
    for index in (engine.index, *engine.other_indexes().values()):
        if "owner" in item.payload:
            index.delete_owner(item.payload["owner"])
        else:
            index.delete(item.payload["keys"])
    return Outcome({"points": len(item.payload.get("keys", []))})

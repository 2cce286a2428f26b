"""Which embedding models the stored vectors belong to. Vectors of two models are never mixed."""

from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, select

from foreword.errors import Unavailable
from foreword.store.rows import SpaceRow
from foreword.store.sql import fetch, fetch_one, upsert
from foreword.store.tables import memories, spaces

SILENT_LEASES = 2  # processes report three times in a lease, so after this long they are gone


def require_space(connection: Connection, space: str, model: str) -> None:
    """Refuse a model that the store has no vectors for, unless the store is empty."""
    ready = {
        row.space: row.model for row in fetch(connection, SpaceRow, select(spaces).where(spaces.c.ready))
    }
    if space not in ready and not is_empty(connection):
        raise Unavailable(
            f"the store was indexed with the embedding model {', '.join(ready.values())}, not with this "
            f"{model}: run `foreword reindex`, or unset FOREWORD_EMBEDDING_MODEL"
        )


def is_empty(connection: Connection) -> bool:
    return connection.scalar(select(memories.c.key).limit(1)) is None


def note_space(connection: Connection, space: str, model: str, size: int, **state: bool | datetime) -> None:
    """List the space if it is not listed, note where its model is now, and set the columns in `state`."""
    model = str(Path(model).resolve()) if Path(model).is_dir() else model
    listed = upsert(connection, spaces).values({"space": space, "model": model, "size": size, "ready": False})
    connection.execute(listed.on_conflict_do_nothing())
    connection.execute(spaces.update().where(spaces.c.space == space).values(model=model, **state))


def own_space(connection: Connection) -> SpaceRow | None:
    """Of the spaces whose vectors are built, the last chosen, else the last served if the store has any."""
    latest = (spaces.c.chosen_at.desc().nulls_last(), spaces.c.seen_at.desc().nulls_last())
    own = fetch_one(connection, SpaceRow, select(spaces).where(spaces.c.ready).order_by(*latest).limit(1))
    return own if own and (own.chosen_at or not is_empty(connection)) else None


def serving_space(connection: Connection) -> str | None:
    served = select(spaces.c.space).where(spaces.c.seen_at.is_not(None))
    latest: str | None = connection.scalar(served.order_by(spaces.c.seen_at.desc()).limit(1))
    return latest

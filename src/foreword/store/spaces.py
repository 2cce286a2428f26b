"""Which embedding models the stored vectors belong to. Vectors of two models are never mixed."""

from datetime import datetime

from sqlalchemy import Connection, select

from foreword.errors import Unavailable
from foreword.store.rows import SpaceRow
from foreword.store.sql import fetch, upsert
from foreword.store.tables import memories, spaces


def require_space(connection: Connection, space: str, model: str) -> None:
    """Refuse a model that the store has no vectors for, unless the store is empty."""
    ready = {
        row.space: row.model for row in fetch(connection, SpaceRow, select(spaces).where(spaces.c.ready))
    }
    if space not in ready and not is_empty(connection):
        raise Unavailable(
            f"the store was indexed with the embedding model {', '.join(ready.values())}, not with this "
            f"{model}: run `foreword reindex`, or set FOREWORD_EMBEDDING_MODEL back"
        )


def is_empty(connection: Connection) -> bool:
    return connection.scalar(select(memories.c.key).limit(1)) is None


def note_space(connection: Connection, space: str, model: str, size: int, **state: bool | datetime) -> None:
    """List the space if it is not listed, and set the columns in `state`."""
    listed = upsert(connection, spaces).values({"space": space, "model": model, "size": size, "ready": False})
    connection.execute(listed.on_conflict_do_nothing())
    if state:
        connection.execute(spaces.update().where(spaces.c.space == space).values(state))


def serving_space(connection: Connection) -> str | None:
    served = select(spaces.c.space).where(spaces.c.seen_at.is_not(None))
    latest: str | None = connection.scalar(served.order_by(spaces.c.seen_at.desc()).limit(1))
    return latest

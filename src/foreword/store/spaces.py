"""Which embedding model the stored vectors belong to. Vectors of two models are never mixed."""

from sqlalchemy import Connection, select

from foreword.errors import Unavailable
from foreword.store.sql import upsert
from foreword.store.tables import memories, spaces


def require_space(connection: Connection, space: str, model: str) -> None:
    """Refuse a model that the store has no vectors for, unless the store is empty."""
    ready = {row.space: row.model for row in connection.execute(select(spaces).where(spaces.c.ready))}
    if space not in ready and not _is_empty(connection):
        raise Unavailable(
            f"the store was indexed with the embedding model {', '.join(ready.values())}, not with this "
            f"{model}: run `foreword reindex`, or set FOREWORD_EMBEDDING_MODEL back"
        )


def claim_space(connection: Connection, space: str, model: str, size: int, reindexing: bool) -> None:
    if not reindexing:
        require_space(connection, space, model)
    claim = upsert(connection, spaces).values(
        space=space, model=model, size=size, ready=_is_empty(connection)
    )
    connection.execute(claim.on_conflict_do_nothing())


def _is_empty(connection: Connection) -> bool:
    return connection.scalar(select(memories.c.key).limit(1)) is None

"""Which embedding model the stored vectors belong to. Vectors of two models are never mixed."""

from sqlalchemy import Connection, select

from foreword.errors import Unavailable
from foreword.store.sql import upsert
from foreword.store.tables import memories, spaces


def claim_space(connection: Connection, space: str, model: str, size: int, reindexing: bool) -> None:
    """Refuse a model that the store has no vectors for, unless it is empty or they are about to be made."""
    ready = {row.space: row.model for row in connection.execute(select(spaces).where(spaces.c.ready))}
    if space in ready:
        return
    empty = connection.scalar(select(memories.c.key).limit(1)) is None
    if not (empty or reindexing):
        raise Unavailable(
            f"the store was indexed with the embedding model {', '.join(ready.values())}, not with this "
            f"{model}: run `foreword reindex`, or set FOREWORD_EMBEDDING_MODEL back"
        )
    if empty:
        connection.execute(spaces.delete().where(spaces.c.space != space))
    claim = upsert(connection, spaces).values(space=space, model=model, size=size, ready=empty)
    connection.execute(claim.on_conflict_do_update(index_elements=["space"], set_={"ready": empty}))

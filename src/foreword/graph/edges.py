"""Writing the graph: entities, and typed edges between them."""

import unicodedata

from sqlalchemy import case

from foreword.store.memories import Change
from foreword.store.sql import upsert
from foreword.store.tables import edges, entities


def fold(name: str) -> str:
    """Names that differ only in case or spacing are one name."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def add_entity(
    change: Change,
    name: str,
    type: str | None = None,
    description: str | None = None,
    *,
    curated: bool = True,
) -> int:
    """The entity's id. It keeps its first spelling, and the details that this call leaves out."""
    details = {"type": type, "description": description, "curated": curated or None}
    given = {column: value for column, value in details.items() if value is not None}
    new = upsert(change.connection, entities).values(
        {**change.user.owns, "name": name.strip(), "folded": fold(name), "curated": False, **given}
    )
    merged = new.on_conflict_do_update(
        index_elements=["owner", "folded"], set_={"folded": fold(name), **given}
    )
    id: int = change.connection.execute(merged.returning(entities.c.id)).scalar_one()
    return id


def add_edge(change: Change, source: str, type: str, target: str, message: int | None) -> int:
    """The edge's id. One that cites a message goes when the message does, unless it is also curated."""
    start, end = (add_entity(change, name, curated=message is None) for name in (source, target))
    new = upsert(change.connection, edges).values(
        **change.user.owns, source=start, type=fold(type), target=end, message=message, created_at=change.now
    )
    cited = None if message is None else case((edges.c.message.is_not(None), new.excluded.message))
    merged = new.on_conflict_do_update(index_elements=["source", "type", "target"], set_={"message": cited})
    id: int = change.connection.execute(merged.returning(edges.c.id)).scalar_one()
    return id

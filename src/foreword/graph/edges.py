"""Writing the graph: entities, and typed edges between them."""

import unicodedata

from sqlalchemy import bindparam, select, text

from foreword.store.memories import Change
from foreword.store.tables import edges, messages, sessions

# An edge has the scope of the message that it rests on.
EDGE_SCOPE = (
    select(sessions.c.scope)
    .join_from(messages, sessions, sessions.c.id == messages.c.session)
    .where(messages.c.key == edges.c.message)
    .correlate(edges)
    .scalar_subquery()
)

# Written out, since building an upsert for each row of an import costs far more than running it.
_ENTITY = text(
    "INSERT INTO entities (tenant, owner, name, folded, type, description, curated) "
    "VALUES (:tenant, :owner, :name, :folded, :type, :description, :curated) "
    "ON CONFLICT (owner, folded) DO UPDATE SET type = COALESCE(excluded.type, entities.type), "
    "description = COALESCE(excluded.description, entities.description), "
    "curated = excluded.curated OR entities.curated RETURNING id"
)
_EDGE = text(
    "INSERT INTO edges (tenant, owner, source, type, target, message, created_at) "
    "VALUES (:tenant, :owner, :source, :type, :target, :message, :now) "
    "ON CONFLICT (source, type, target) "
    "DO UPDATE SET message = CASE WHEN edges.message IS NOT NULL THEN excluded.message END RETURNING id"
).bindparams(bindparam("now", type_=edges.c.created_at.type))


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
    row = {"name": name.strip(), "folded": fold(name), "type": type, "description": description}
    id: int = change.connection.scalar(_ENTITY, {**change.user.owns, **row, "curated": curated})
    return id


def add_edge(change: Change, source: str, type: str, target: str, message: int | None) -> int:
    """The edge's id. One that cites a message goes when the message does, unless it is also curated."""
    start, end = (add_entity(change, name, curated=message is None) for name in (source, target))
    row = {"source": start, "type": fold(type), "target": end, "message": message, "now": change.now}
    id: int = change.connection.scalar(_EDGE, {**change.user.owns, **row})
    return id

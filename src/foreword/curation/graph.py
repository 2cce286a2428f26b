"""The application's own changes to a user's graph."""

from sqlalchemy import or_

from foreword.contracts.graph import Added, Additions
from foreword.engine import Engine
from foreword.forget.purge import queue_purge
from foreword.forget.removal import forget_quotes, remove_edges
from foreword.graph.edges import add_edge, add_entity
from foreword.store.keys import parse_id, public_id
from foreword.store.memories import Change
from foreword.store.rows import EdgeRow, EntityRow
from foreword.store.tables import edges, entities
from foreword.store.users import Access, ensure_user, owned_row


def add_to_graph(engine: Engine, access: Access, new: Additions) -> Added:
    now = engine.clock()
    with engine.db.write() as connection:
        change = Change(connection, ensure_user(connection, access, new.user_id, now), now, "api")
        named = [add_entity(change, e.name, e.type, e.description) for e in new.entities]
        linked = [add_edge(change, e.source, e.type, e.target, None) for e in new.edges]
    return {
        "entities": [public_id(id, "ent") for id in named],
        "edges": [public_id(id, "edge") for id in linked],
    }


def delete_edge(engine: Engine, access: Access, edge_id: str) -> None:
    with engine.db.write() as connection:
        user, edge = owned_row(connection, access, EdgeRow, edges.c.id, parse_id(edge_id, "edge"), lock=True)
        change = Change(connection, user, engine.clock(), "api")
        remove_edges(change, edges.c.id == edge.id)
        queue_purge(change)


def delete_entity(engine: Engine, access: Access, entity_id: str) -> None:
    with engine.db.write() as connection:
        user, entity = owned_row(
            connection, access, EntityRow, entities.c.id, parse_id(entity_id, "ent"), lock=True
        )
        change = Change(connection, user, engine.clock(), "api")
        remove_edges(change, or_(edges.c.source == entity.id, edges.c.target == entity.id))
        connection.execute(entities.delete().where(entities.c.id == entity.id))
        forget_quotes(change, [entity_id])
        queue_purge(change)

"""Reading the graph: a bounded walk outwards from one entity, or the newest of all of it."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, exists, or_, select

from foreword.contracts.fields import Id, Request
from foreword.contracts.graph import Entity, Graph
from foreword.engine import Engine
from foreword.errors import NotFound
from foreword.graph.edges import EDGE_SCOPE, fold
from foreword.store.keys import public_id
from foreword.store.memories import timestamp
from foreword.store.retention import Horizon
from foreword.store.rows import EdgeRow, EntityRow
from foreword.store.sql import among, fetch, fetch_one
from foreword.store.tables import edges, entities, messages
from foreword.store.users import Access, User, find_user
from foreword.store.views import View

DEFAULT_HOPS, MAX_HOPS = 2, 4
UNKNOWN = "entity: nothing in the graph has that name"


class Walk(Request):
    user_id: Id
    entity: Id | None = Field(None, description="Where to start. Without it, the newest of the whole graph.")
    hops: int = Field(DEFAULT_HOPS, ge=1, le=MAX_HOPS)
    limit: int = Field(200, ge=1, le=1000, description="The most edges to give.")


def read_graph(engine: Engine, access: Access, request: Walk) -> Graph:
    with engine.db.read() as connection:
        if (user := find_user(connection, access, request.user_id)) is None:
            if request.entity:
                raise NotFound(UNKNOWN)
            return {"entities": [], "edges": [], "truncated": False}
        view = GraphView(connection, user, engine.clock(), access.view())
        if request.entity:
            return view.walk(request.entity, request.hops, request.limit)
        return view.newest(request.limit)


class GraphView:
    """A user's graph, without what rests on a message that has expired or is out of view."""

    def __init__(self, connection: Connection, user: User, now: datetime, view: View) -> None:
        self._connection = connection
        lapsed = exists().where(messages.c.key == edges.c.message, Horizon.at(now, user.retention).lapsed())
        self._owner, self._live = user.id, or_(edges.c.message.is_(None), ~lapsed & view.holds(EDGE_SCOPE))
        linked = [
            exists().where(end == entities.c.id, self._live) for end in (edges.c.source, edges.c.target)
        ]
        self._entities = select(entities).where(entities.c.owner == user.id, or_(entities.c.curated, *linked))

    def walk(self, name: str, hops: int, limit: int) -> Graph:
        """Breadth first and in both directions, so a limit cuts off the farthest edges."""
        start = fetch_one(self._connection, EntityRow, self._entities.where(entities.c.folded == fold(name)))
        if start is None:
            raise NotFound(UNKNOWN)
        found: list[EdgeRow] = []
        reached, frontier = {start.id}, [start.id]
        for _ in range(hops):
            touching = or_(among(edges.c.source, frontier), among(edges.c.target, frontier))
            unseen = ~among(edges.c.id, [edge.id for edge in found])
            step = self._edges(touching & unseen, limit + 1 - len(found))
            found += step
            frontier = list({end for edge in step for end in (edge.source, edge.target)} - reached)
            reached.update(frontier)
            if not frontier or len(found) > limit:
                break
        return self._graph([start], found[:limit], len(found) > limit)

    def newest(self, limit: int) -> Graph:
        found = self._edges(edges.c.owner == self._owner, limit + 1)
        named = fetch(
            self._connection, EntityRow, self._entities.order_by(entities.c.id.desc()).limit(limit + 1)
        )
        return self._graph(named[:limit], found[:limit], max(len(found), len(named)) > limit)

    def names_like(self, name: str, limit: int) -> Sequence[EntityRow]:
        alike = self._entities.where(entities.c.folded.contains(fold(name), autoescape=True))
        return fetch(self._connection, EntityRow, alike.order_by(entities.c.id).limit(limit))

    def _edges(self, chosen: ColumnElement[bool], limit: int) -> Sequence[EdgeRow]:
        statement = select(edges).where(chosen, self._live).order_by(edges.c.id.desc()).limit(limit)
        return fetch(self._connection, EdgeRow, statement)

    def _graph(self, named: Sequence[EntityRow], found: Sequence[EdgeRow], truncated: bool) -> Graph:
        ends = [end for edge in found for end in (edge.source, edge.target)]
        others = fetch(
            self._connection,
            EntityRow,
            select(entities).where(among(entities.c.id, ends)).order_by(entities.c.id),
        )
        rows = {row.id: row for row in (*named, *others)}
        return {
            "entities": [*map(present_entity, rows.values())],
            "edges": [
                {
                    "id": public_id(edge.id, "edge"),
                    "source": rows[edge.source].name,
                    "type": edge.type,
                    "target": rows[edge.target].name,
                    "curated": edge.message is None,
                    "created_at": timestamp(edge.created_at),
                }
                for edge in found
                if edge.source in rows and edge.target in rows  # one may have been deleted since
            ],
            "truncated": truncated,
        }


def present_entity(row: EntityRow) -> Entity:
    return {
        "id": public_id(row.id, "ent"),
        "name": row.name,
        "type": row.type,
        "description": row.description,
    }

"""What Foreword believes now: a user's statements, in groups that are joined by links to later words."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import Field
from sqlalchemy import Connection, exists, select

from foreword.contracts.fields import Id, Paged
from foreword.contracts.inspection import Subject
from foreword.contracts.replies import Page
from foreword.engine import Engine
from foreword.ingest.remasking import find_masked
from foreword.recall.browse import links_among
from foreword.store.keys import public_id
from foreword.store.memories import present
from foreword.store.paging import page_of_list
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow, Status
from foreword.store.sql import among, fetch
from foreword.store.tables import links, memories
from foreword.store.users import Access
from foreword.store.views import EVERY_SCOPE, View

MAX_STATEMENTS = 100  # shown of one subject

_ON_REQUEST = exists().where(links.c.other == memories.c.key, links.c.kind == "withdrew")


class SubjectListing(Paged):
    user_id: Id
    contains: Id | None = Field(None, description="Words in any of a subject's statements.")
    scope: Id | None = Field(None, description="As a session in this scope sees them.")
    only: Literal["changed", "forgotten"] | None = None


class _Statement(NamedTuple):
    at: datetime
    key: int
    status: Status
    replaced_by: int | None


def list_subjects(engine: Engine, access: Access, listing: SubjectListing) -> Page[Subject]:
    """The one last spoken of comes first."""
    view = access.view([listing.scope] if listing.scope else None)
    with engine.db.read() as connection:
        if (user := find_masked(engine, connection, access, listing.user_id)) is None:
            return {"results": [], "next_cursor": None}
        withdrawn = memories.c.status == "withdrawn"
        stated = select(*memories.c[_Statement._fields]).where(
            memories.c.owner == user.id,
            memories.c.form != "passage",
            view.holds(memories.c.scope),
            Horizon.at(engine.clock(), user.retention).live(),
            withdrawn & _ON_REQUEST if listing.only == "forgotten" else ~withdrawn,
        )
        later = select(links.c.memory, links.c.other).where(links.c.owner == user.id, links.c.kind == "later")
        pairs = [(earlier, other) for earlier, other in connection.execute(later)]
        groups = _groups(fetch(connection, _Statement, stated), pairs)
        if listing.only == "changed":
            groups = [group for group in groups if len(group) > 1]
        if listing.contains:
            worded = stated.where(memories.c.text.icontains(listing.contains, autoescape=True))
            matching = set(fetch(connection, _Statement, worded))
            groups = [group for group in groups if not matching.isdisjoint(group)]
        return page_of_list(
            groups, lambda group: group[-1][:2], listing, lambda group: _subject(connection, group, view)
        )


def _groups(statements: Sequence[_Statement], pairs: Sequence[tuple[int, int]]) -> list[list[_Statement]]:
    """Each is oldest first."""
    waiting, neighbours = {statement.key: statement for statement in statements}, defaultdict(list)
    for one, other in (*pairs, *((s.key, s.replaced_by) for s in statements if s.replaced_by)):
        neighbours[one].append(other)
        neighbours[other].append(one)
    groups = []
    while waiting:
        group = [waiting.popitem()[1]]
        for statement in group:  # which grows as it is read
            group += [waiting.pop(key) for key in neighbours[statement.key] if key in waiting]
        groups.append(sorted(group))
    return groups


def _subject(connection: Connection, group: Sequence[_Statement], view: View) -> Subject:
    keys = [statement.key for statement in group[-MAX_STATEMENTS:]]
    chosen = select(memories).where(among(memories.c.key, keys)).order_by(memories.c.at, memories.c.key)
    rows = fetch(connection, MemoryRow, chosen)
    linked = links_among(connection, rows)
    current = [public_id(row.key) for row in reversed(rows) if row.status == "current"]
    # A later word inside a scope holds there only, so a view of all scopes has both.
    scopes = {public_id(row.key): row.scope if view == EVERY_SCOPE else None for row in rows}
    followed = {
        link["earlier"]
        for link in linked
        if link["later"] in current and scopes[link["later"]] in (None, scopes[link["earlier"]])
    }
    return {
        "present": [id for id in current if id not in followed],
        "statements": [*map(present, rows)],
        "links": linked,
        "size": len(group),
    }

"""Listing what is stored: memories and their history, and a session's turns."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import orjson
from sqlalchemy import ColumnElement, Connection, Table, func, select

from foreword.contracts.fields import Id, Kind, Paged, Tier
from foreword.contracts.replies import (
    Event,
    History,
    Memory,
    MemoryLink,
    Page,
    ScopeEntry,
    Scopes,
    SessionDetail,
    TurnEntry,
)
from foreword.engine import Engine
from foreword.forget.cutting import without_expired
from foreword.ingest.remasking import once_masked
from foreword.recall.directory import session_entry
from foreword.store.keys import public_id, session_range, turn_of
from foreword.store.links import HAS_TWIN, entry_for, linked_from, linked_to
from foreword.store.memories import live_memory, present, timestamp
from foreword.store.owners import Owned, find_owner
from foreword.store.paging import page
from foreword.store.retention import Horizon
from foreword.store.rows import EventRow, MemoryRow, MessageRow, SessionRow
from foreword.store.sessions import require_session
from foreword.store.sql import among, fetch
from foreword.store.tables import events, links, memories, messages, sessions
from foreword.store.users import Access, User, find_user
from foreword.text.content import blanked

MAX_VERSIONS = 200


class UserListing(Paged):
    user_id: Id


class MemoryListing(Owned, Paged):
    document: Id | None = None
    documents: bool = True  # whether to list their passages
    kind: Kind | None = None
    tier: Tier | None = None
    slot: Id | None = None
    scope: Id | None = None
    contains: Id | None = None  # words of its text, in any case
    status: Literal["current", "outdated", "withdrawn", "any"] = "current"


def list_memories(engine: Engine, access: Access, listing: MemoryListing) -> Page[Memory]:
    view = access.view([listing.scope] if listing.scope else None)
    with engine.db.read() as connection:
        if (user := once_masked(engine, connection, find_owner(connection, access, listing))) is None:
            return {"results": [], "next_cursor": None}
        wanted = {"owner": user.id, "kind": listing.kind, "tier": listing.tier, "slot": listing.slot}
        wanted |= {"document": listing.document, "scope": listing.scope}
        wanted["status"] = None if listing.status == "any" else listing.status
        statement = select(memories).where(Horizon.at(engine.clock(), user.retention).live())
        statement = statement.where(view.holds(memories.c.scope))
        statement = statement.where(*(memories.c[name] == value for name, value in wanted.items() if value))
        if not listing.documents:
            statement = statement.where(memories.c.document.is_(None))
        if listing.contains:
            statement = statement.where(memories.c.text.icontains(listing.contains, autoescape=True))
        if listing.kind != "episodic":  # the same words are one entry, unless passages are asked for
            statement = statement.where(~HAS_TWIN)
        return page(connection, MemoryRow, statement, [memories.c.at, memories.c.key], listing, present)


def get_memory(engine: Engine, access: Access, memory_id: str) -> Memory:
    with engine.db.read() as connection:
        return present(live_memory(connection, access, memory_id, engine.clock())[1])


def history(engine: Engine, access: Access, memory_id: str) -> History:
    """Why Foreword believes this: its events, with those of the values before and after it."""
    now = engine.clock()
    with engine.db.read() as connection:
        user, memory = live_memory(connection, access, memory_id, now)
        memory = entry_for(connection, memory)
        view = access.view([memory.scope] if memory.scope else None)
        chain, frontier = {memory.key: memory}, [memory]
        while frontier and len(chain) < MAX_VERSIONS:
            later = among(memories.c.key, [row.replaced_by for row in frontier if row.replaced_by])
            earlier = among(memories.c.replaced_by, [row.key for row in frontier]) & (
                memories.c.form != "passage"
            )
            frontier = [
                r
                for c in (later, earlier)
                for r in fetch(connection, MemoryRow, select(memories).where(c))
                if r.key not in chain
            ]
            keys = list(chain)
            linked = [*linked_from(connection, keys, "later"), *linked_to(connection, keys, "later")]
            frontier += [row for row in linked if row.key not in chain]
            frontier = [row for row in frontier if view.shows(row.scope)]
            chain |= {row.key: row for row in frontier}
        horizon = Horizon.at(now, user.retention)
        live = sorted((row for row in chain.values() if not horizon.has_passed(row)), key=lambda row: row.at)
        logged = select(events).where(among(events.c.memory, [row.key for row in live])).order_by(events.c.id)
        return {
            "results": [present_event(row) for row in fetch(connection, EventRow, logged)],
            "versions": [*map(present, live)],
            "links": links_among(connection, live),
            "forgotten": bool(linked_to(connection, [memory.key], "withdrew")),
        }


def links_among(connection: Connection, rows: Sequence[MemoryRow]) -> list[MemoryLink]:
    """Which of these is a later word on which, and which of them replaced which."""
    keys = {row.key for row in rows}
    later = select(links.c.memory, links.c.other).where(
        among(links.c.memory, list(keys)), links.c.kind == "later"
    )
    replaced = {(row.key, row.replaced_by) for row in rows if row.status == "outdated" and row.replaced_by}
    pairs = replaced | {(one, other) for one, other in connection.execute(later)}
    return [
        MemoryLink(earlier=public_id(one), later=public_id(other), replaced=(one, other) in replaced)
        for one, other in sorted(pairs)
        if other in keys
    ]


def present_event(event: EventRow) -> Event:
    return {
        "memory_id": public_id(event.memory),
        "action": event.action,
        "at": timestamp(event.at),
        "actor": event.actor,
        "detail": orjson.loads(event.detail),
        "text": event.text,
    }


def list_scopes(engine: Engine, access: Access, user_id: str) -> Scopes:
    with engine.db.read() as connection:
        if (user := find_user(connection, access, user_id)) is None:
            return {"results": []}

        def counts(table: Table, *conditions: ColumnElement[bool]) -> Counter[str]:
            scope = table.c.scope
            counted = select(scope, func.count()).where(table.c.owner == user.id, scope.is_not(None))
            counted = counted.where(access.view().holds(scope), *conditions).group_by(scope)
            return Counter(dict(connection.execute(counted).all()))

        live = Horizon.at(engine.clock(), user.retention).live()
        talks, held = counts(sessions), counts(memories, live, ~HAS_TWIN)
    names = sorted(talks | held)
    return {"results": [ScopeEntry(scope=name, sessions=talks[name], memories=held[name]) for name in names]}


def get_session(engine: Engine, access: Access, session_id: str, listing: UserListing) -> SessionDetail:
    with engine.db.read() as connection:
        user, session = require_session(connection, access, listing.user_id, session_id)
        horizon = Horizon.at(engine.clock(), user.retention)
        statement = select(messages).where(messages.c.key.between(*session_range(session.id)))
        found = page(connection, MessageRow, statement, [messages.c.key], listing, lambda row: row)
        turns = present_turns(connection, user, session, found["results"][::-1], horizon)
        return {
            **session_entry(connection, user, session, horizon),
            "turns": turns,
            "next_cursor": found["next_cursor"],
        }


def present_turns(
    connection: Connection, user: User, session: SessionRow, rows: Sequence[MessageRow], horizon: Horizon
) -> list[TurnEntry]:
    lapsed = horizon.lapsed_among(connection, [row.key for row in rows])
    shown = without_expired(connection, user, horizon, {row.key: orjson.loads(row.content) for row in rows})
    return [
        {
            "id": row.name,
            "role": row.role,
            "name": None if row.key in lapsed else row.speaker,
            "author": row.author,
            "content": blanked(shown[row.key]) if row.key in lapsed else shown[row.key],
            "metadata": orjson.loads(row.meta) if row.meta and row.key not in lapsed else {},
            "at": timestamp(row.at),
            "summarised": turn_of(row.key) < session.summary_end,
            "removed": row.digest is None or row.key in lapsed,
        }
        for row in rows
    ]

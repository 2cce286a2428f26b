"""Listing what is stored: memories and their history, users, and sessions."""

from collections.abc import Sequence
from typing import Literal

import orjson
from sqlalchemy import Connection, select

from foreword.consolidate.summary import load_summary
from foreword.contracts.fields import Id, Kind, Paged, Tier
from foreword.contracts.replies import (
    Event,
    History,
    Memory,
    Page,
    SessionDetail,
    SessionEntry,
    TurnEntry,
    UserEntry,
)
from foreword.engine import Engine
from foreword.errors import Conflict
from foreword.forget.cutting import without_expired
from foreword.ingest.remasking import find_masked
from foreword.store.keys import public_id, session_range, turn_of
from foreword.store.lines import tagged
from foreword.store.links import HAS_TWIN, entry_for, linked_from, linked_to
from foreword.store.memories import live_memory, present, timestamp
from foreword.store.paging import page
from foreword.store.retention import Horizon
from foreword.store.rows import EventRow, MemoryRow, MessageRow, SessionRow, UserRow
from foreword.store.sql import among, fetch
from foreword.store.tables import events, memories, messages, sessions, users
from foreword.store.users import Access, User, require_session, user_by_id
from foreword.text.content import blanked

MAX_VERSIONS = 200


class UserListing(Paged):
    user_id: Id


class MemoryListing(UserListing):
    kind: Kind | None = None
    tier: Tier | None = None
    slot: Id | None = None
    status: Literal["current", "outdated", "withdrawn", "any"] = "current"


class SessionListing(Paged):
    user_id: Id | None = None


def list_memories(engine: Engine, access: Access, listing: MemoryListing) -> Page[Memory]:
    with engine.db.read() as connection:
        if (user := find_masked(engine, connection, access, listing.user_id)) is None:
            return {"results": [], "next_cursor": None}
        wanted = {"owner": user.id, "kind": listing.kind, "tier": listing.tier, "slot": listing.slot}
        wanted["status"] = None if listing.status == "any" else listing.status
        statement = select(memories).where(Horizon.at(engine.clock(), user.retention).live())
        statement = statement.where(*(memories.c[name] == value for name, value in wanted.items() if value))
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
            chain |= {row.key: row for row in frontier}
        horizon = Horizon.at(now, user.retention)
        live = sorted((row for row in chain.values() if not horizon.has_passed(row)), key=lambda row: row.at)
        logged = select(events).where(among(events.c.memory, [row.key for row in live])).order_by(events.c.id)
        return {
            "results": [present_event(row) for row in fetch(connection, EventRow, logged)],
            "versions": [*map(present, live)],
        }


def present_event(event: EventRow) -> Event:
    return {
        "memory_id": public_id(event.memory),
        "action": event.action,
        "at": timestamp(event.at),
        "actor": event.actor,
        "detail": orjson.loads(event.detail),
        "text": event.text,
    }


def list_users(engine: Engine, access: Access, paged: Paged) -> Page[UserEntry]:
    def entry(user: UserRow) -> UserEntry:
        return {"user_id": user.name, "created_at": timestamp(user.created_at)}

    with engine.db.read() as connection:
        return page(
            connection, UserRow, select(users).where(access.covers(users)), [users.c.id], paged, entry
        )


def list_sessions(engine: Engine, access: Access, listing: SessionListing) -> Page[SessionEntry]:
    if listing.user_id:
        access.admit(listing.user_id)
        access = Access(access.tenant, listing.user_id)
    with engine.db.read() as connection:

        def entry(session: SessionRow) -> SessionEntry:
            user = user_by_id(connection, session.owner)
            if user is None:
                raise Conflict("a user was erased during the listing: ask again")
            return _session_entry(connection, user, session, Horizon.at(engine.clock(), user.retention))

        return page(
            connection,
            SessionRow,
            select(sessions).where(access.covers(sessions)),
            [sessions.c.id],
            listing,
            entry,
        )


def get_session(engine: Engine, access: Access, session_id: str, listing: UserListing) -> SessionDetail:
    with engine.db.read() as connection:
        user, session = require_session(connection, access, listing.user_id, session_id)
        horizon = Horizon.at(engine.clock(), user.retention)
        statement = select(messages).where(messages.c.key.between(*session_range(session.id)))
        found = page(connection, MessageRow, statement, [messages.c.key], listing, lambda row: row)
        turns = present_turns(connection, user, session, found["results"][::-1], horizon)
        return {
            **_session_entry(connection, user, session, horizon),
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
            "content": blanked(shown[row.key]) if row.key in lapsed else shown[row.key],
            "at": timestamp(row.at),
            "summarised": turn_of(row.key) < session.summary_end,
            "removed": row.digest is None or row.key in lapsed,
        }
        for row in rows
    ]


def _session_entry(connection: Connection, user: User, session: SessionRow, horizon: Horizon) -> SessionEntry:
    summary = load_summary(connection, session) if session.summary_end else []
    expired = (
        horizon.touched_among(connection, [key for o in summary for key in o.cites]) if summary else set()
    )
    return {
        "user_id": user.name,
        "session_id": session.name,
        "created_at": timestamp(session.created_at),
        "last_at": timestamp(session.last_at),
        "summary": "\n".join(
            tagged(o.text, o.at, o.role, o.speaker) for o in summary if expired.isdisjoint(o.cites)
        ),
        "summarised_turns": session.summary_end,
        "unsummarised_characters": session.unsummarised,
    }

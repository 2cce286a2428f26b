"""Finding users and sessions: by part of an id, by creation or last activity, with their sizes."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Select, Table, func, select, true

from foreword.consolidate.summary import load_summary
from foreword.contracts.fields import Id, Paged
from foreword.contracts.replies import Page, SessionEntry, UserDetail, UserEntry
from foreword.engine import Engine
from foreword.errors import Conflict, NotFound
from foreword.store.lines import tagged
from foreword.store.memories import timestamp
from foreword.store.paging import page
from foreword.store.retention import Horizon
from foreword.store.rows import SessionRow
from foreword.store.sql import fetch_one
from foreword.store.tables import edges, links, memories, messages, notes, sessions, users
from foreword.store.users import Access, User, user_by_id


class Finding(Paged):
    contains: Id | None = Field(None, description="Part of the id, in any case.")
    order: Literal["created", "active"] = Field("created", description="Either way, the latest comes first.")

    def matches(self, table: Table) -> ColumnElement[bool]:
        return table.c.name.icontains(self.contains, autoescape=True) if self.contains else true()


class SessionListing(Finding):
    user_id: Id | None = None
    scope: Id | None = None


class _ActiveUser(NamedTuple):
    id: int
    name: str
    created_at: datetime
    last_at: datetime


_LAST_TURN = select(func.max(sessions.c.last_at)).where(sessions.c.owner == users.c.id).scalar_subquery()
_LAST_AT = func.coalesce(_LAST_TURN, users.c.created_at).label("last_at")


def list_users(engine: Engine, access: Access, finding: Finding) -> Page[UserEntry]:
    order: list[ColumnElement[Any]] = [_LAST_AT, users.c.id] if finding.order == "active" else [users.c.id]
    statement = _users(access).where(finding.matches(users))
    with engine.db.read() as connection:
        entry = partial(_entry, connection, access, engine.clock())
        return page(connection, _ActiveUser, statement, order, finding, entry)


def get_user(engine: Engine, access: Access, user_id: str) -> UserDetail:
    access.admit(user_id)
    with engine.db.read() as connection:
        if (row := fetch_one(connection, _ActiveUser, _users(access).where(users.c.name == user_id))) is None:
            raise NotFound("user_id: there is no such user")
        names = select(notes.c.name).where(notes.c.owner == row.id).order_by(notes.c.name)
        return {
            **_entry(connection, access, engine.clock(), row),
            "notes": list(connection.scalars(names)),
            "edges": _count(connection, access, edges, row.id),
        }


def _users(access: Access) -> Select[*tuple[Any, ...]]:
    people = access.covers(users), users.c.collection.is_(None)
    return select(users.c.id, users.c.name, users.c.created_at, _LAST_AT).where(*people)


def _entry(connection: Connection, access: Access, now: datetime, user: _ActiveUser) -> UserEntry:
    # Those that no listing shows are found by index and subtracted, so that the rest need not be read.
    expired = Horizon.at(now, _listed_user(connection, user.id).retention).expired_keys(user.id)
    twins = select(links.c.memory).filter_by(owner=user.id, kind="twin")
    unlisted = memories.c.key.in_(twins.union(*expired.selects))
    count = partial(_count, connection, access, memories, user.id)
    return {
        "user_id": user.name,
        "created_at": timestamp(user.created_at),
        "last_at": timestamp(user.last_at),
        "sessions": _count(connection, access, sessions, user.id),
        "messages": _count(connection, access, messages, user.id),
        "memories": count() - count(unlisted),
    }


def _count(
    connection: Connection, access: Access, table: Table, owner: int, *only: ColumnElement[bool]
) -> int:
    counted = select(func.count()).where(table.c.owner == owner, access.in_scope(table), *only)
    return connection.execute(counted).scalar_one()


def _listed_user(connection: Connection, id: int) -> User:
    if (user := user_by_id(connection, id)) is None:
        raise Conflict("a user was erased during the listing: ask again")
    return user


def list_sessions(engine: Engine, access: Access, listing: SessionListing) -> Page[SessionEntry]:
    access = replace(access, scope=access.own_scope(listing.scope))
    if listing.user_id:
        access.admit(listing.user_id)
        access = replace(access, user=listing.user_id)
    order = [sessions.c.last_at, sessions.c.id] if listing.order == "active" else [sessions.c.id]
    statement = select(sessions).where(access.covers(sessions), listing.matches(sessions))
    with engine.db.read() as connection:

        def entry(session: SessionRow) -> SessionEntry:
            user = _listed_user(connection, session.owner)
            return session_entry(connection, user, session, Horizon.at(engine.clock(), user.retention))

        return page(connection, SessionRow, statement, order, listing, entry)


def session_entry(connection: Connection, user: User, session: SessionRow, horizon: Horizon) -> SessionEntry:
    summary = load_summary(connection, session) if session.summary_end else []
    expired = (
        horizon.touched_among(connection, [key for o in summary for key in o.cites]) if summary else set()
    )
    return {
        "user_id": user.name,
        "session_id": session.name,
        "scope": session.scope,
        "created_at": timestamp(session.created_at),
        "last_at": timestamp(session.last_at),
        "length": session.next_turn,
        "summary": "\n".join(
            tagged(o.text, o.at, o.role, o.speaker) for o in summary if expired.isdisjoint(o.cites)
        ),
        "summarised_turns": session.summary_end,
        "unsummarised_characters": session.unsummarised,
    }

"""`GET /v1/export`: all that is held about a user, and nothing that has expired, a page at a time.

No connection stays open between pages, so a slow reader holds up no writer and no erasure.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import orjson
from sqlalchemy import Column, ColumnElement, Connection, Select, Table, exists, false, select, true

from foreword.engine import Engine
from foreword.errors import NotFound
from foreword.graph.edges import EDGE_SCOPE
from foreword.prompt.receipts import get_receipt, receipt_id
from foreword.store import tables
from foreword.store.payloads import Reread, Reweigh
from foreword.store.retention import Horizon
from foreword.store.rows import (
    EdgeRow,
    EntityRow,
    MemoryRow,
    NoteRow,
    ProposalRow,
    RefusalRow,
    SessionRow,
    UserRow,
    WorkRow,
)
from foreword.store.sql import R, fetch
from foreword.store.users import Access, User, find_user, user_by_id
from foreword.transfer.records import VERSION
from foreword.transfer.rendering import (
    EVENTS,
    FACTS,
    MESSAGES,
    Json,
    MessageSize,
    NumberedEvent,
    Renderer,
    Replaced,
)

PAGE_ROWS = 500
PAGE_CHARS = 2_000_000

Render = Callable[[Connection, Sequence[R]], Iterable[Json]]


def export_user(engine: Engine, access: Access, user_id: str, scope: str | None = None) -> Iterator[bytes]:
    """Whole lines of JSON. A refusal comes from this call, before any of them."""
    access = replace(access, scope=access.own_scope(scope))
    engine.uses.flush()
    with engine.db.read() as connection:
        if (user := find_user(connection, access, user_id)) is None:
            raise NotFound("user_id: nothing is held about this user")
    return _lines(engine, access, user)


def _lines(engine: Engine, access: Access, user: User) -> Iterator[bytes]:
    def line(record: Json) -> bytes:
        record = {"type": record["type"], "user_id": user.name} | record
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)

    with engine.db.read() as connection:
        # Work has no scope, so a scope's export lists none, and has the import read everything again.
        rereading = tables.work.c.kind.in_([Reread.kind, Reweigh.kind])
        unread = tables.work.c.job == "extract" if access.scope else rereading
        reread = connection.scalar(select(exists().where(tables.work.c.owner == user.id, unread)))
    count = 0
    for page in _records(engine, access, user):
        count += len(page)
        yield b"".join(map(line, page))
    with engine.db.read() as connection:
        whole = user_by_id(connection, user.id) is not None  # or else erased meanwhile
    if whole:
        yield line({"type": "end", "records": count, "reread": reread})


def _records(engine: Engine, access: Access, user: User) -> Iterator[list[Json]]:
    """Each record comes after those that it names."""
    horizon = Horizon.at(engine.clock(), user.retention)
    render = Renderer(user, horizon, scope := access.scope)
    with engine.db.read() as connection:
        own = fetch(connection, UserRow, select(tables.users).where(tables.users.c.id == user.id))
        # Read first, or extraction that ends during the export would be neither done nor pending.
        extraction = select(tables.work).filter_by(owner=user.id, job="extract")
        pending = [] if scope else fetch(connection, WorkRow, extraction)
    yield [_header(row) for row in own]

    memories, sessions = tables.memories, tables.sessions
    summarised = select(sessions).where(sessions.c.summary_end > 0)
    replaced = select(*memories.c["key", "replaced_by"]).where(memories.c.replaced_by.is_not(None))
    linked = select(memories).where(exists().where(tables.links.c.memory == memories.c.key))
    read = _Pages(engine, user, scope).read
    yield from read(SessionRow, sessions.c.id, render.sessions)
    yield from read(MessageSize, tables.messages.c.key, render.messages, MESSAGES)
    yield from read(SessionRow, sessions.c.id, render.summaries, summarised)
    yield from read(RefusalRow, tables.refusals.c.digest, render.refusals)
    yield from read(MemoryRow, memories.c.key, render.facts, FACTS.where(horizon.live()))
    yield from read(Replaced, memories.c.key, render.replacements, replaced.where(horizon.live()))
    # A link may lead into the scope from outside it.
    yield from _Pages(engine, user, None).read(MemoryRow, memories.c.key, render.links, linked)
    yield from read(NumberedEvent, tables.events.c.id, render.events, EVENTS)
    yield from read(NoteRow, tables.notes.c.name, render.notes)
    yield from read(EntityRow, tables.entities.c.id, render.entities)
    yield from read(EdgeRow, tables.edges.c.id, render.edges)
    yield from read(ProposalRow, tables.proposals.c.id, render.proposals)
    for start in range(0, len(pending), PAGE_ROWS):
        with engine.db.read() as connection:
            page = list(render.pending(connection, pending[start : start + PAGE_ROWS]))
        yield page

    yield from _receipts(engine, access, user)


def _receipts(engine: Engine, access: Access, user: User) -> Iterator[list[Json]]:
    """Each prompt is mostly the one before it, so a receipt refers to what the last one has written out."""
    in_order = select(tables.receipts.c.id).filter_by(owner=user.id).order_by("session", "at", "id")
    in_order = in_order.where(_in_scope(tables.receipts, user, access.scope))
    with engine.db.read() as connection:
        ids = connection.scalars(in_order).all()
    last: Json = {}
    for id in ids:
        with suppress(NotFound):  # its session was erased meanwhile
            receipt: Json = {**get_receipt(engine, access, receipt_id(id))}
            brief = _abridged(receipt, last, ("pinned", "recalled", "candidates", "did_not_fit"))
            brief["request"] = _abridged(receipt["request"], last.get("request", {}), receipt["request"])
            last = receipt
            yield [{"type": "receipt", "receipt": brief}]


def _abridged(fields: Json, last: Json, names: Iterable[str]) -> Json:
    """In the named lists, a run of items that the last list also has becomes its `[start, stop]` there."""
    brief = dict(fields)
    for name in names:
        if isinstance(fields.get(name), list) and isinstance(last.get(name), list):
            earlier = [orjson.dumps(item) for item in last[name]]
            places = {item: place for place, item in reversed(list(enumerate(earlier)))}
            items = brief[name] = []
            for item in fields[name]:
                run, encoded = items[-1] if items else None, orjson.dumps(item)
                if isinstance(run, list) and earlier[run[1] : run[1] + 1] == [encoded]:
                    run[1] += 1
                else:
                    items.append([places[encoded], places[encoded] + 1] if encoded in places else item)
    return brief


def _header(user: UserRow) -> Json:
    settings = {
        "retention": user.retention and orjson.loads(user.retention),
        "chosen_retention": user.chosen_retention and orjson.loads(user.chosen_retention),
        "skills": orjson.loads(user.skills),
    }
    return {"type": "export", "version": VERSION, "created_at": user.created_at, **settings}


def _in_scope(table: Table, user: User, scope: str | None) -> ColumnElement[bool]:
    """The rows that belong to a scope. Notes and refusals belong to none."""
    if scope is None:
        return true()
    own = {"owner": user.id, "scope": scope}
    edges = select(tables.edges).filter_by(owner=user.id).where(EDGE_SCOPE.in_([scope])).subquery()
    match table.name:
        case "sessions" | "memories" | "proposals":
            return table.c.scope == scope
        case "messages" | "receipts":
            return table.c.session.in_(select(tables.sessions.c.id).filter_by(**own))
        case "events":
            return table.c.memory.in_(select(tables.memories.c.key).filter_by(**own))
        case "edges":
            return table.c.id.in_(select(edges.c.id))
        case "entities":
            return table.c.id.in_(select(edges.c.source).union(select(edges.c.target)))
    return false()


@dataclass
class _Pages:
    engine: Engine
    user: User
    scope: str | None

    def read(
        self, row_type: type[R], order: Column[Any], render: Render[R], chosen: Select[Any] | None = None
    ) -> Iterator[list[Json]]:
        """The user's rows of the table that `order` is a column of."""
        table = order.table
        chosen = select(table) if chosen is None else chosen
        chosen = chosen.where(table.c.owner == self.user.id, _in_scope(table, self.user, self.scope))
        first = following = chosen.order_by(order).limit(PAGE_ROWS)
        while True:
            with self.engine.db.read() as connection:
                if not (rows := _within_size(fetch(connection, row_type, following))):
                    return
                page = list(render(connection, rows))
            yield page
            following = first.where(order > getattr(rows[-1], order.name))


def _within_size(rows: list[R]) -> list[R]:
    """Rows of messages have only their content's `size`, so that a page of large ones is never loaded."""
    total = 0
    for count, row in enumerate(rows):
        total += getattr(row, "size", 0)
        if count and total > PAGE_CHARS:
            return rows[:count]
    return rows

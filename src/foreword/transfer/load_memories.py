"""Loading an export's memories, with their evidence, uses, replacements and events."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Table, bindparam, func, select

from foreword.errors import Invalid
from foreword.ingest.memories import take_slot
from foreword.store.evidence import refresh_sources
from foreword.store.keys import is_loose, public_id
from foreword.store.memories import Change
from foreword.store.sessions import find_session
from foreword.store.sql import among, to_json, upsert
from foreword.store.tables import events, evidence, links, memories, uses, verdicts
from foreword.store.uses import Occasion
from foreword.text.dates import offset_of
from foreword.transfer.names import find_messages, keys_of, owners_of
from foreword.transfer.records import (
    DOCUMENT_COLUMNS,
    HELD_COLUMNS,
    READ_COLUMNS,
    Event,
    Fact,
    Held,
    Linked,
    Replacement,
)

T = TypeVar("T")
Numbered: TypeAlias = Sequence[tuple[str, T]]  # records of one user, each with its field in the request
Counts: TypeAlias = Counter[str]

_FACT_COLUMNS = {"kind", "form", "slot", "scope", "quote", "digest", *READ_COLUMNS, *DOCUMENT_COLUMNS}
_LINK = memories.update().where(memories.c.key == bindparam("older")).values(replaced_by=bindparam("newer"))
_chain = (
    select(*memories.c["key", "replaced_by"]).where(memories.c.key == bindparam("newer")).cte(recursive=True)
)
_chain = _chain.union(select(*memories.c["key", "replaced_by"]).where(memories.c.key == _chain.c.replaced_by))
_LEADS_BACK = select(_chain.c.key).where(_chain.c.key == bindparam("older"))


def insert_new(change: Change, table: Table, rows: Sequence[Mapping[str, Any]]) -> Counts:
    """Insert the user's rows, except those that the table has already."""
    insert = upsert(change.connection, table).on_conflict_do_nothing().returning(table.c.owner)
    stored = sum(
        change.connection.execute(insert, {**row, **change.user.owns}).first() is not None for row in rows
    )
    return Counts(stored=stored, duplicates=len(rows) - stored)


def insert_memories(change: Change, new: Sequence[tuple[Held, dict[str, Any]]]) -> None:
    """Each record, with its key and the other columns that only its caller knows."""
    drafts = [
        {name: getattr(held, name) for name in HELD_COLUMNS}
        | {"meta": to_json(held.metadata), "utc_offset": offset_of(held.at), **columns}
        for held, columns in new
    ]
    change.insert(drafts, "bulk")
    named = {use.session_id for held, _ in new for use in held.uses}
    named |= {verdict.session_id for held, _ in new for verdict in held.verdicts}
    found = (find_session(change.connection, change.user, name) for name in named if name)
    ids: dict[str | None, int] = {session.name: session.id for session in found if session}
    used, judged = [], []
    for held, columns in new:
        for use in held.uses:
            session = ids.get(use.session_id)
            occasion = Occasion(session, None if session else use.day, complaint=use.score < 0)
            used.append({"memory": columns["key"], **occasion._asdict(), "score": use.score, "at": use.at})
        for verdict in held.verdicts:
            row = {"memory": columns["key"], "session": ids.get(verdict.session_id)}
            judged.append(row | verdict.model_dump(exclude={"session_id"}))
    insert_new(change, uses, used)
    insert_new(change, verdicts, judged)


def load_facts(change: Change, lines: Numbered[Fact]) -> Counts:
    connection, user, counts = change.connection, change.user, Counts()
    keys = keys_of(connection, user, [fact.id for _, fact in lines])
    known = set(owners_of(connection, list(keys.values())))
    found = find_messages(connection, user, [each.cited for _, fact in lines for each in fact.evidence])
    new: list[tuple[Held, dict[str, Any]]] = []
    cited, slots = [], set()
    for field, fact in lines:
        key = keys.get(fact.id)
        quotes = {
            found[e.cited].key: e.quote for e in fact.evidence if e.cited in found and found[e.cited].digest
        }
        if key in known:
            counts["duplicates"] += 1
        elif key is None or not (is_loose(key) or quotes):
            counts["skipped"] += 1
        else:
            columns = {"key": key, **fact.model_dump(include=_FACT_COLUMNS)}
            if fact.slot and fact.status == "current":
                if (fact.scope, fact.slot) in slots:
                    raise Invalid(f"{field}.slot: an earlier record is its current value")
                slots.add((fact.scope, fact.slot))
                held = select(memories.c.key).filter_by(owner=user.id, slot=fact.slot, status="current")
                if connection.scalar(held.filter_by(scope=fact.scope)):
                    columns |= take_slot(change, fact.scope, fact.slot, key, fact.at)
            new.append((fact, columns))
            known.add(key)
            cited += [
                user.owns | {"memory": key, "message": m, "quote": quote} for m, quote in quotes.items()
            ]
    insert_memories(change, new)
    if cited:
        connection.execute(evidence.insert(), cited)
    supported = {row["memory"] for row in cited}
    for row in change.rows([columns["key"] for _, columns in new]):
        if row.key in supported:
            refresh_sources(change, row)
    return counts + Counts(stored=len(new))


def load_replacements(change: Change, lines: Numbered[Replacement]) -> Counts:
    connection, counts = change.connection, Counts()
    keys = keys_of(connection, change.user, [name for _, link in lines for name in (link.memory, link.by)])
    held = {row.key: row for row in change.rows(list(keys.values()))}
    rows = {name: held.get(key) for name, key in keys.items()}
    for field, link in lines:
        older, newer = rows.get(link.memory), rows.get(link.by)
        if older is None or newer is None:
            counts["skipped"] += 1
        elif older.status == "current" or older.replaced_by:
            counts["duplicates"] += 1
        elif connection.scalar(_LEADS_BACK, pair := {"older": older.key, "newer": newer.key}):
            raise Invalid(f"{field}.by: the replacements form a circle")
        else:
            connection.execute(_LINK, pair)
            counts["stored"] += 1
    return counts


def load_links(change: Change, lines: Numbered[Linked]) -> Counts:
    keys = keys_of(change.connection, change.user, [name for _, x in lines for name in (x.memory, x.other)])
    held = {row.key for row in change.rows(list(keys.values()))}
    rows = [
        {"memory": keys[link.memory], "other": keys[link.other], "kind": link.kind, "strength": link.strength}
        for _, link in lines
        if keys.get(link.memory) in held and keys.get(link.other) in held
    ]
    return insert_new(change, links, rows) + Counts(skipped=len(lines) - len(rows))


def load_events(change: Change, lines: Numbered[Event]) -> Counts:
    connection, counts, rows = change.connection, Counts(), []
    named = [name for _, event in lines for name in (event.memory, *event.mentions.values())]
    keys = keys_of(connection, change.user, named)
    listed = list(keys.values())
    held = set(connection.scalars(select(memories.c.key).where(among(memories.c.key, listed))))
    counted = select(events.c.memory, func.count()).where(among(events.c.memory, listed))
    logged = Counter(dict(connection.execute(counted.group_by(events.c.memory)).all()))
    for _, event in lines:
        if (key := keys.get(event.memory)) is None:
            counts["skipped"] += 1
        elif logged[key] >= event.number:
            counts["duplicates"] += 1
        else:
            logged[key] += 1
            mentions = {
                field: public_id(keys[name]) for field, name in event.mentions.items() if name in keys
            }
            row = {"memory": key, "action": event.action, "actor": event.actor, "at": event.at}
            row |= {"detail": to_json(event.detail | mentions), "text": event.text if key in held else None}
            rows.append(change.user.owns | row)
    if rows:
        connection.execute(events.insert(), rows)
    return counts + Counts(stored=len(rows))

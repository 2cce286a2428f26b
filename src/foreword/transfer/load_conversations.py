"""Loading an export's user, sessions, messages and summaries. What the store already has is left alone."""

from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

import orjson
from sqlalchemy import select

from foreword.consolidate.summary import recount, save_summary
from foreword.errors import Conflict, TooLarge
from foreword.ingest.messages import Prepared, prepare, unseen
from foreword.store.keys import MAX_TURNS, memory_key, message_key, turn_of
from foreword.store.lines import Observation
from foreword.store.memories import Change
from foreword.store.rows import UserRow
from foreword.store.sessions import ensure_session, find_session
from foreword.store.sql import fetch, to_json
from foreword.store.tables import memories, messages, sessions, users
from foreword.text.content import blanked, unquoted
from foreword.text.secrets import Masking
from foreword.transfer.load_memories import Counts, Numbered, insert_memories, insert_new
from foreword.transfer.names import find_messages
from foreword.transfer.records import ExportedMessage, Header, Held, Session, Summary


def load_settings(change: Change, lines: Numbered[Header]) -> Counts:
    connection, this_user = change.connection, users.c.id == change.user.id
    for _, header in lines:
        here = fetch(connection, UserRow, select(users).where(this_user))[0]
        values: dict[str, object] = {
            "created_at": min(header.created_at, here.created_at),
            "skills": to_json(header.skills | orjson.loads(here.skills)),
        }
        # A file's horizon must not delete what the user had here before.
        is_new = connection.scalar(select(memories.c.key).filter_by(owner=here.id).limit(1)) is None
        for name in ("retention", "chosen_retention"):
            if (horizons := getattr(header, name)) and is_new and not getattr(here, name):
                values[name] = horizons.model_dump_json()
        connection.execute(users.update().where(this_user).values(values))
    return Counts()


def load_sessions(change: Change, lines: Numbered[Session]) -> Counts:
    for field, new in lines:
        here = find_session(change.connection, change.user, new.session_id)
        if here and here.scope != new.scope:
            raise Conflict(f"{field}.scope: the user has a session of that id in another scope")
    rows = [
        {"name": new.session_id, **new.model_dump(include={"scope", "created_at", "last_at"})}
        for _, new in lines
    ]
    return insert_new(change, sessions, rows)


class ReadyTurn(NamedTuple):
    """An exported message, with all that can be worked out before any lock is taken."""

    type: str
    user_id: str
    turn: ExportedMessage
    prepared: Prepared


def load_messages(change: Change, lines: Numbered[ReadyTurn]) -> Counts:
    """Each comes with its passages as they stand, so no deletion or edit is undone by splitting it again."""
    connection, stored = change.connection, 0
    passages: list[tuple[Held, dict[str, Any]]] = []
    for name, run in groupby(lines, lambda line: line[1].turn.session_id):
        turns, session = list(run), ensure_session(connection, change.user, name, change.now)
        prepared = [ready.prepared for _, ready in turns]
        rows = []
        for position, number in enumerate(unseen(connection, session, prepared), session.next_turn):
            (field, (_, _, turn, _)), key = turns[number], message_key(session.id, position)
            if position >= MAX_TURNS:
                raise TooLarge(f"{field}.session_id: a session holds at most {MAX_TURNS:,} messages")
            rows.append({**change.user.owns, **prepared[number].row, "key": key, "session": session.id})
            sources = to_json([{"session_id": name, "message_id": turn.id}])
            shared = {"kind": "episodic", "form": "passage", "sources": sources, "scope": session.scope}
            passages += [
                (each, shared | {"key": memory_key(key, each.part)}) for each in turn.passages if turn.digest
            ]
        if rows:
            connection.execute(messages.insert(), rows)
            unsummarised = session.unsummarised + sum(row["chars"] for row in rows)
            progress = {"next_turn": session.next_turn + len(rows), "unsummarised": unsummarised}
            connection.execute(sessions.update().where(sessions.c.id == session.id).values(progress))
        stored += len(rows)
    insert_memories(change, passages)
    return Counts(stored=stored, duplicates=len(lines) - stored)


def ready_turn(field: str, turn: ExportedMessage, now: datetime) -> ReadyTurn:
    turn.content = unquoted(turn.content) if turn.digest else blanked(turn.content)
    prepared = prepare(field, turn, now, Masking(enabled=False))  # it brings its own passages
    prepared.row.update(created_at=turn.received_at, digest=turn.digest)
    prepared.row["utc_offset"] = prepared.row["utc_offset"] or 0
    if turn.digest is None:
        prepared.row.update(speaker=None, chars=0, meta=None)
    return ReadyTurn(turn.type, turn.user_id, turn, prepared)


def load_summaries(change: Change, lines: Numbered[Summary]) -> Counts:
    connection, counts = change.connection, Counts()
    for _, summary in lines:
        name = summary.session_id
        ids = [summary.through, *(id for observed in summary.observations for id in observed.cites)]
        found = {
            id: row
            for (_, id), row in find_messages(connection, change.user, [(name, id) for id in ids]).items()
        }
        session = find_session(connection, change.user, name)
        if session is None or summary.through not in found:
            counts["skipped"] += 1
        elif session.summary_end:
            counts["duplicates"] += 1
        else:
            observations = [
                Observation(
                    cites=tuple(found[id].key for id in observed.cites),
                    **observed.model_dump(exclude={"cites"}),
                )
                for observed in summary.observations
                if all(id in found and found[id].digest for id in observed.cites)
            ]
            save_summary(
                change, session.id, observations, summary_end=turn_of(found[summary.through].key) + 1
            )
            recount(connection, session.id)
            counts["stored"] += 1
    return counts

"""Storing messages: the rows, their passages and the work they cause, in one transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.engine import Engine
from foreword.errors import Conflict, Invalid, TooLarge
from foreword.ingest.shapes import Message, NewMessages
from foreword.replies import Stored
from foreword.store.keys import FIRST_FACT_PART, MAX_TURNS, message_key
from foreword.store.memories import Change
from foreword.store.sql import Row, digest, to_json
from foreword.store.tables import messages, sessions
from foreword.store.users import Scope, ensure_session, ensure_user
from foreword.store.work import Lane, enqueue
from foreword.text.content import MARK, content_tokens, said, spoken, step_of, strip_echoes, without_echoes
from foreword.text.passages import split_passages

COMPRESS_ABOVE_CHARS = 20_000
BULK_ABOVE_PASSAGES = 64
EXTRACT_BATCH = 20
CLOCK_SKEW = timedelta(days=1)

_KNOWN = select(messages.c.name, messages.c.digest).where(
    messages.c.session == bindparam("session"), messages.c.name.in_(bindparam("names", expanding=True))
)
_ADVANCE = sessions.update().where(sessions.c.id == bindparam("session"))


@dataclass(frozen=True)
class _Prepared:
    """All that can be worked out before taking the user's lock."""

    row: dict[str, Any]
    passages: list[tuple[str, str]]
    has_user_words: bool


def add_messages(engine: Engine, scope: Scope, batch: NewMessages) -> Stored:
    now = engine.clock()
    prepared = [_prepare(number, message, now) for number, message in enumerate(batch.messages)]
    with engine.db.write() as connection:
        user = ensure_user(connection, scope, batch.user_id, now)
        session = ensure_session(connection, user, batch.session_id, now)
        fresh = _unseen(connection, session, prepared)
        if fresh:
            _store(Change(connection, user, now, "ingest"), session, [prepared[n] for n in fresh], batch.bulk)
    for number in fresh:
        if usage := batch.messages[number].usage:
            metrics.count_prompt(
                usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens
            )
    ids = [message.row["name"] for message in prepared]
    return {"ids": ids, "stored": len(fresh), "duplicates": len(ids) - len(fresh)}


def _prepare(number: int, message: Message, now: datetime) -> _Prepared:
    if message.at and message.at > now + CLOCK_SKEW:
        raise Invalid(f"messages.{number}.at: is in the future")
    content = without_echoes(message.content)
    texts = [] if message.role == "system" else list(spoken(message.role, content))
    row = {
        "name": message.id or uuid.uuid4().hex,
        "role": message.role,
        "step": step_of(message.role, content),
        "speaker": message.name,
        "quotes_memory": any(role == "tool" and MARK in text for role, text in texts) or None,
        "content": to_json(content),
        "digest": digest(message.role, message.name, content),
        "chars": sum(len(text) for _, text in texts),
        "tokens": content_tokens(content),
        "at": message.at or now,
        "created_at": now,
    }
    passages = [
        (role, passage)
        for role, group in groupby(texts, key=itemgetter(0))
        # PostgreSQL cannot hold a NUL, and the memory tools' own results are not new memories.
        for passage in split_passages(strip_echoes("\n\n".join(text for _, text in group)).replace("\0", " "))
    ]
    if len(passages) > FIRST_FACT_PART:
        raise TooLarge(f"messages.{number}.content: makes more than {FIRST_FACT_PART:,} passages")
    return _Prepared(row, passages, message.role == "user" and bool(said(content).strip()))


def _unseen(connection: Connection, session: Row, prepared: Sequence[_Prepared]) -> list[int]:
    """The positions of messages that are not retries. A blanked message matches any retry."""
    names = [message.row["name"] for message in prepared]
    known = dict(connection.execute(_KNOWN, {"session": session.id, "names": names}).all())
    fresh = []
    for number, (name, message) in enumerate(zip(names, prepared, strict=True)):
        if name not in known:
            known[name] = message.row["digest"]
            fresh.append(number)
        elif known[name] not in (None, message.row["digest"]):
            raise Conflict(f"messages.{number}.id: this session has other content under that id")
    return fresh


def _store(change: Change, session: Row, fresh: Sequence[_Prepared], bulk: bool) -> None:
    connection, user, now = change.connection, change.user, change.now
    if session.next_turn + len(fresh) > MAX_TURNS:
        raise TooLarge(f"session_id: a session holds at most {MAX_TURNS:,} messages")
    rows, passages, to_extract = [], [], []
    for turn, message in enumerate(fresh, session.next_turn):
        key, row = message_key(session.id, turn), message.row
        rows.append({**user.owns, **row, "key": key, "session": session.id})
        sources = to_json([{"session_id": session.name, "message_id": row["name"]}])
        common = {"kind": "episodic", "form": "passage", "at": row["at"], "sources": sources}
        for part, (role, text) in enumerate(message.passages):
            speaker = row["speaker"] if role == row["role"] else None
            passages.append({**common, "key": key + part, "role": role, "speaker": speaker, "text": text})
        if message.has_user_words:
            to_extract.append(key)
    connection.execute(messages.insert(), rows)
    bulk = bulk or len(passages) > BULK_ABOVE_PASSAGES
    change.add(passages, "bulk" if bulk else "index")

    unsummarised = session.unsummarised + sum(row["chars"] for row in rows)
    progress = {"next_turn": session.next_turn + len(rows), "unsummarised": unsummarised, "last_at": now}
    connection.execute(_ADVANCE, {"session": session.id, **progress})
    lane: Lane = "backfill" if bulk else "model"
    for start in range(0, len(to_extract), EXTRACT_BATCH):
        payload: dict[str, object] = {"messages": to_extract[start : start + EXTRACT_BATCH]}
        enqueue(connection, "extract", lane, now, tenant=user.tenant, owner=user.id, payload=payload)
    if unsummarised > COMPRESS_ABOVE_CHARS:
        payload = {"session": session.id}
        enqueue(
            connection,
            "compress",
            lane,
            now,
            tenant=user.tenant,
            owner=user.id,
            payload=payload,
            once=session.id,
        )

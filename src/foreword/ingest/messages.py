"""Storing messages: the rows, their passages and the work they cause, in one transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.consolidate.summary import COMPRESS_ABOVE_CHARS, COMPRESS_LOOP_ABOVE_CHARS
from foreword.contracts.replies import Stored
from foreword.engine import Engine
from foreword.errors import Conflict, Invalid, TooLarge
from foreword.ingest.masking import Watch, secrets_in, voices
from foreword.ingest.shapes import Message, NewMessages
from foreword.store.keys import MAX_PASSAGES, MAX_TURNS, REPLY_TURNS, memory_key, message_key
from foreword.store.masking import request_masking
from foreword.store.memories import Change
from foreword.store.payloads import ExtractFacts, LinkReply
from foreword.store.rows import Lane, SessionRow
from foreword.store.sessions import ensure_session
from foreword.store.sql import to_json
from foreword.store.tables import links, messages, sessions, users
from foreword.store.users import Access, ensure_user
from foreword.store.work import enqueue_compression
from foreword.text.content import MARK, content_tokens, said, spoken, step_of, without_echoes
from foreword.text.dates import offset_of
from foreword.text.digests import digest
from foreword.text.passages import split_passages
from foreword.text.secrets import Masking, echoes, masked

BULK_ABOVE_PASSAGES = 64
PASSAGES_AT_ONCE = 2_000
EXTRACT_BATCH = 20  # messages
EXTRACT_CHARS = 8_000  # so that a batch of long messages is not one long turn
READ_WHILE_INDEXING_CHARS = 1_000
CLOCK_SKEW = timedelta(days=1)

_KNOWN = select(messages.c.name, messages.c.digest).where(
    messages.c.session == bindparam("session"), messages.c.name.in_(bindparam("names", expanding=True))
)
_STATED = select(links.c.memory).where(links.c.memory.between(bindparam("first"), bindparam("last")))
_ADVANCE = sessions.update().where(sessions.c.id == bindparam("session"))
# By tenant. It is a guess, which saves reading the policy before the lock is taken.
_last_masking: dict[str, Masking] = {}


@dataclass(frozen=True)
class Prepared:
    """All that can be worked out before taking the user's lock."""

    field: str  # where the request has it, for errors
    row: dict[str, Any]
    passages: list[tuple[str, str]]
    has_user_words: bool
    secrets: list[str]


def add_messages(engine: Engine, access: Access, batch: NewMessages) -> Stored:
    batch = batch.model_copy(update={"scope": access.own_scope(batch.scope)})
    now, fresh = engine.clock(), None
    while fresh is None:
        masking, prepared = _last_masking.get(access.tenant, Masking()), []
        for number, message in enumerate(batch.messages):
            if number:
                engine.traffic.give_way(access.tenant)
            prepared.append(prepare(f"messages.{number}", message, now, masking))
        fresh = _write(engine, access, batch, prepared, masking, now)
    for number in fresh:
        if usage := batch.messages[number].usage:
            metrics.count_prompt(
                usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens
            )
    ids = [message.row["name"] for message in prepared]
    return {"ids": ids, "stored": len(fresh), "duplicates": len(ids) - len(fresh)}


def _write(
    engine: Engine,
    access: Access,
    batch: NewMessages,
    prepared: list[Prepared],
    masking: Masking,
    now: datetime,
) -> list[int] | None:
    """A very large batch takes several transactions, so that other writers get in between.

    Gives the positions of the new messages, or None if they were not prepared with the tenant's masking.
    """
    runs = _runs([len(message.passages) for message in prepared], PASSAGES_AT_ONCE) or [slice(0, 0)]
    fresh, is_split = list[int](), len(runs) > 1
    for run in runs:
        with engine.db.write() as connection:
            user = ensure_user(connection, access, batch.user_id, now)
            if user.policy.masking != masking:
                _last_masking[access.tenant] = user.policy.masking
                if not run.start:
                    return None
                request_masking(connection, user.tenant, now, user.id)
            if is_split and not run.start:  # what would be refused later is refused before anything is stored
                session = ensure_session(connection, user, batch.session_id, now, batch.scope)
                _require_room(session, len(unseen(connection, session, prepared)))
            change = Change(connection, user, now, "ingest")
            stored = append(change, batch.session_id, prepared[run], batch.bulk or is_split, batch.scope)
        fresh += [run.start + number for number in stored]
    return fresh


def _runs(sizes: Sequence[int], most: int) -> list[slice]:
    """Consecutive items whose sizes add up to `most` at most. A larger item is a run by itself."""
    starts, total = list[int](), most
    for position, size in enumerate(sizes):
        if (total := total + size) > most or not starts:
            starts.append(position)
            total = size
    return [slice(*ends) for ends in pairwise([*starts, len(sizes)])]


def _require_room(session: SessionRow, turns: int) -> None:
    if session.next_turn + turns > MAX_TURNS:
        raise TooLarge(f"session_id: a session holds at most {MAX_TURNS:,} messages")


def append(
    change: Change, session_id: str, prepared: Sequence[Prepared], bulk: bool, scope: str | None = None
) -> list[int]:
    """Gives the positions of the messages that were new."""
    session = ensure_session(change.connection, change.user, session_id, change.now, scope)
    if fresh := unseen(change.connection, session, prepared):
        _store(change, session, [prepared[number] for number in fresh], bulk)
    return fresh


def prepare(field: str, message: Message, now: datetime, masking: Masking) -> Prepared:
    if message.at and message.at > now + CLOCK_SKEW:
        raise Invalid(f"{field}.at: is in the future")
    content = without_echoes(message.content)
    texts = [] if message.role == "system" else list(spoken(message.role, content))
    row = {
        "name": message.id or uuid.uuid4().hex,
        "role": message.role,
        "step": step_of(message.role, content),
        "speaker": message.name,
        "author": message.author,
        "meta": to_json(message.metadata) if message.metadata else None,
        "quotes_memory": any(role == "tool" and MARK in text for role, text in texts) or None,
        "content": to_json(content),
        "digest": digest(message.role, message.name, content),
        "chars": sum(len(text) for _, text in texts),
        "tokens": content_tokens(content),
        "at": message.at or now,
        "utc_offset": offset_of(message.at) if message.at else None,  # without a time, the user's last
        "created_at": now,
    }
    # Masked before it is split, so that no passage holds half of a key.
    parts = voices(message.role, content, masking)
    passages = [(role, each) for role, text, spans in parts for each in split_passages(masked(text, spans))]
    passages = [(message.author or role if role == "user" else role, text) for role, text in passages]
    if len(passages) > MAX_PASSAGES:
        raise TooLarge(f"{field}.content: makes more than {MAX_PASSAGES:,} passages")
    has_user_words = message.role == "user" and not message.author and bool(said(content).strip())
    return Prepared(field, row, passages, has_user_words, secrets_in(parts))


def unseen(connection: Connection, session: SessionRow, prepared: Sequence[Prepared]) -> list[int]:
    """The positions of messages that are not retries. A blanked message matches any retry."""
    names = [message.row["name"] for message in prepared]
    known = dict(connection.execute(_KNOWN, {"session": session.id, "names": names}).all())
    fresh = []
    for number, (name, message) in enumerate(zip(names, prepared, strict=True)):
        if name not in known:
            known[name] = message.row["digest"]
            fresh.append(number)
        elif known[name] not in (None, message.row["digest"]):
            raise Conflict(f"{message.field}.id: this session has other content under that id")
    return fresh


def _answers_statement(connection: Connection, session: SessionRow) -> bool:
    """Whether the next turn may answer a statement, or a request to forget, that a worker has dealt with."""
    first = message_key(session.id, max(session.next_turn - REPLY_TURNS, 0))
    span = {"first": first, "last": message_key(session.id, session.next_turn)}
    return connection.execute(_STATED.limit(1), span).first() is not None


def _store(change: Change, session: SessionRow, fresh: Sequence[Prepared], bulk: bool) -> None:
    connection, user, now = change.connection, change.user, change.now
    _require_room(session, len(fresh))
    rows, passages, to_extract, offset = [], [], [], user.utc_offset
    watch = Watch(connection, session, session.next_turn, user.policy.masking)
    for turn, message in enumerate(fresh, session.next_turn):
        watch.add(turn, message.secrets)
        key, row = message_key(session.id, turn), message.row
        offset = row["utc_offset"] = offset if row["utc_offset"] is None else row["utc_offset"]
        rows.append({**user.owns, **row, "key": key, "session": session.id})
        sources = to_json([{"session_id": session.name, "message_id": row["name"]}])
        common = {"kind": "episodic", "form": "passage", "at": row["at"], "sources": sources}
        common |= {"utc_offset": offset, "scope": session.scope, "meta": row["meta"] or "{}"}
        for part, (role, text) in enumerate(message.passages):
            text = masked(text, echoes(text, watch.secrets)) if watch.secrets else text
            speaker = row["speaker"] if role in (row["role"], row["author"]) else None
            passages.append(
                {**common, "key": memory_key(key, part), "role": role, "speaker": speaker, "text": text}
            )
        if message.has_user_words:
            to_extract.append((key, max(row["chars"], EXTRACT_CHARS // EXTRACT_BATCH)))
    connection.execute(messages.insert(), rows)
    if offset != user.utc_offset:
        connection.execute(users.update().where(users.c.id == user.id).values(utc_offset=offset))
    bulk = bulk or len(passages) > BULK_ABOVE_PASSAGES
    change.add(passages, "bulk" if bulk else "index")

    unsummarised = session.unsummarised + sum(row["chars"] for row in rows)
    progress = {"next_turn": session.next_turn + len(rows), "unsummarised": unsummarised, "last_at": now}
    connection.execute(_ADVANCE, {"session": session.id, "secret_turns": watch.stored(), **progress})
    lane: Lane = "backfill" if bulk else "model"
    for run in _runs([size for _, size in to_extract], EXTRACT_CHARS):
        # A little is read in the turn that indexes it, so by the process that has just embedded it.
        is_little = not bulk and sum(size for _, size in to_extract[run]) <= READ_WHILE_INDEXING_CHARS
        change.queue(
            ExtractFacts(messages=[key for key, _ in to_extract[run]]), "index" if is_little else lane
        )
    if fresh[0].row["step"] == "reply" and _answers_statement(connection, session):
        change.queue(LinkReply(reply=rows[0]["key"]), lane)
    in_loop = any(row["step"] == "result" for row in rows)
    if unsummarised > (COMPRESS_LOOP_ABOVE_CHARS if in_loop else COMPRESS_ABOVE_CHARS):
        enqueue_compression(connection, user, session.id, lane, now)

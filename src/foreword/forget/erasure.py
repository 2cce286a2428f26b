"""Erasing a message, a session, a scope or a user, and rewinding a session."""

import uuid
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator
from sqlalchemy import Connection, Table, func, select

from foreword.consolidate.summary import recount
from foreword.contracts.fields import Id, Request
from foreword.contracts.replies import Erased
from foreword.engine import Engine
from foreword.errors import NotFound
from foreword.forget.purge import queue_purge
from foreword.forget.removal import (
    blank_messages,
    drop_conclusions,
    forget_quotes,
    remove_derived,
    remove_memories,
)
from foreword.store.keys import public_id, session_range, turn_of, turns_after
from foreword.store.memories import Change, document_passages
from foreword.store.payloads import PurgeUser
from foreword.store.rows import MemoryRow, MessageRow, SessionRow
from foreword.store.sessions import find_session, require_session
from foreword.store.sql import among, fetch, fetch_one
from foreword.store.tables import erasures, memories, messages, proposals, sessions, users
from foreword.store.users import Access, User, find_user, revise
from foreword.store.work import enqueue_compression
from foreword.text.digests import digest

BATCH = 1_000


class Erase(Request):
    user_id: Id
    scope: Id | None = None
    session_id: Id | None = None
    message_id: Id | None = None

    @model_validator(mode="after")
    def _message_has_session(self) -> Self:
        if self.message_id and not self.session_id:
            raise ValueError("session_id is needed with message_id, which is unique only in its session")
        return self


class Rewind(Request):
    user_id: Id
    session_id: Id
    message_id: Id
    keep: bool = Field(True, description="Keep this message, to regenerate its reply; or not, to edit it.")


def erase(engine: Engine, access: Access, request: Erase) -> Erased:
    """Erasing what is not there succeeds with zero counts, so a retry is safe."""
    nothing, scope = Erased(messages=0, memories=0, sessions=0), access.own_scope(request.scope)
    if not (request.scope or request.session_id):
        access.admit_change(None)
    with engine.db.write() as connection:
        if (user := find_user(connection, access, request.user_id, lock=True)) is None:
            return nothing
        change = Change(connection, user, engine.clock(), "erase")
        if request.session_id is None:
            return erase_scope(change, scope) if scope else erase_user(change)
        session = find_session(connection, user, request.session_id)
        if session is None or scope not in (None, session.scope):
            return nothing
        if request.message_id is None:
            return erase_session(change, session)
        message = _message(connection, session, request.message_id)
        return erase_message(change, session, message) if message else nothing


def erase_user(change: Change) -> Erased:
    connection, user = change.connection, change.user
    counts = Erased(
        messages=_count(connection, user, messages),
        memories=_count(connection, user, memories),
        sessions=_count(connection, user, sessions),
    )
    if user.collection:
        held = connection.scalars(select(memories.c.key).filter_by(owner=user.id))
        forget_quotes(change, [public_id(key) for key in held])
    connection.execute(users.delete().where(users.c.id == user.id))
    log_erasure(change)
    queue_purge(change, PurgeUser(owner=user.id))
    return counts


def erase_document(change: Change, name: str, scope: str | None) -> bool:
    """False if there is no such document."""
    if passages := document_passages(change, name, scope):
        remove_memories(change, passages, "deleted")
        log_erasure(change, document=digest(change.user.tenant, name, scope))
    return bool(passages)


def erase_scope(change: Change, scope: str) -> Erased:
    """What it holds is logged piece by piece, so a restore spares a later scope of the same name."""
    connection, own = change.connection, {"owner": change.user.id, "scope": scope}
    erased = [
        erase_session(change, row) for row in fetch(connection, SessionRow, select(sessions).filter_by(**own))
    ]
    written = fetch(connection, MemoryRow, select(memories).filter_by(**own))
    for name in {memory.document for memory in written if memory.document}:
        erase_document(change, name, scope)
    remove_memories(change, plain := [memory for memory in written if not memory.document], "erased")
    for memory in plain:
        log_erasure(change, memory=memory.key)
    connection.execute(proposals.delete().filter_by(**own))
    log_erasure(change, document=proposals_digest(change.user.tenant, scope))
    drop_conclusions(change, [])  # the queries that were asked outside any session
    queue_purge(change)
    removed = sum(each["memories"] for each in erased) + len(written)
    return Erased(messages=sum(each["messages"] for each in erased), memories=removed, sessions=len(erased))


def proposals_digest(tenant: str, scope: str | None) -> str:
    """In the log, a scope's proposals stand as its document with no name, which no real one can be."""
    return digest(tenant, None, scope)


def erase_session(change: Change, session: SessionRow) -> Erased:
    keys = _keys_from(change.connection, session, session_range(session.id)[0])
    removed = _remove_messages(change, keys, "erased")
    change.connection.execute(sessions.delete().where(sessions.c.id == session.id))
    revise(change.connection, change.user)  # even with no message, a receipt may be on its way
    log_erasure(change, session.name)
    return Erased(messages=len(keys), memories=removed, sessions=1)


def erase_message(change: Change, session: SessionRow, message: MessageRow) -> Erased:
    removed = remove_derived(change, [message.key], "erased")
    blank_messages(change, [message.key])
    log_erasure(change, session.name, message.name)
    return Erased(messages=int(message.digest is not None), memories=removed, sessions=0)


def rewind(engine: Engine, access: Access, request: Rewind) -> Erased:
    with engine.db.write() as connection:
        user, session = require_session(connection, access, request.user_id, request.session_id, lock=True)
        if (message := _message(connection, session, request.message_id)) is None:
            raise NotFound("message_id: this session has no such message")
        return take_back(
            Change(connection, user, engine.clock(), "rewind"), session, message.key, request.keep
        )


def take_back(change: Change, session: SessionRow, message: int, keep: bool) -> Erased:
    """Forget all that came after a message, and the message too unless it is to be kept."""
    connection = change.connection
    keys = _keys_from(connection, session, turns_after(message, 1) if keep else message)
    for name in connection.scalars(select(messages.c.name).where(among(messages.c.key, keys))).all():
        log_erasure(change, session.name, name)
    removed = _remove_messages(change, keys, "rewound")
    if turn_of(message) < session.summary_end:  # its turns are the latest again, so they are verbatim
        restart = {"summary": "[]", "summary_end": 0}
        connection.execute(sessions.update().where(sessions.c.id == session.id).values(restart))
        enqueue_compression(connection, change.user, session.id, "model", change.now)
    recount(connection, session.id)
    return Erased(messages=len(keys), memories=removed, sessions=0)


def log_erasure(
    change: Change,
    session: str | None = None,
    message: str | None = None,
    memory: int | None = None,
    document: str | None = None,
) -> None:
    tenant, user = change.user.tenant, change.user.name
    entry = {
        "id": uuid.uuid4().hex,
        "tenant": tenant,
        "at": change.now,
        "memory": memory,
        "document_digest": document,
    }
    names = {"user_digest": user, "session_digest": session, "message_digest": message}
    digests = {column: name and digest(tenant, name) for column, name in names.items()}
    change.connection.execute(erasures.insert(), entry | digests)


def _remove_messages(change: Change, keys: Sequence[int], action: str) -> int:
    removed = 0
    for start in range(0, len(keys), BATCH):
        batch = keys[start : start + BATCH]
        removed += remove_derived(change, batch, action)
        change.connection.execute(messages.delete().where(among(messages.c.key, batch)))
    queue_purge(change)
    return removed


def _message(connection: Connection, session: SessionRow, name: str) -> MessageRow | None:
    return fetch_one(
        connection,
        MessageRow,
        select(messages).where(messages.c.session == session.id, messages.c.name == name),
    )


def _keys_from(connection: Connection, session: SessionRow, first: int) -> Sequence[int]:
    span = messages.c.key.between(first, session_range(session.id)[1])
    return connection.scalars(select(messages.c.key).where(span).order_by(messages.c.key)).all()


def _count(connection: Connection, user: User, table: Table) -> int:
    return connection.execute(select(func.count()).where(table.c.owner == user.id)).scalar_one()

"""The text-free log of erasures and revoked keys, and applying it to an older copy of the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Table, select

from foreword.contracts.fields import Id, Request, Time, validating
from foreword.curation.corrections import delete
from foreword.forget.erasure import erase_message, erase_session, erase_user, proposals_digest
from foreword.forget.removal import remove_memories
from foreword.store.memories import Change
from foreword.store.rows import MemoryRow, MessageRow, ProposalRow, SessionRow, UserRow
from foreword.store.sql import R, among, fetch
from foreword.store.tables import api_keys, erasures, memories, messages, proposals, sessions, users
from foreword.store.users import user_by_id
from foreword.text.digests import digest
from foreword.transfer.files import read_objects


class Erasure(Request):
    id: Id
    tenant: Id
    at: Time
    user_digest: Id
    session_digest: Id | None
    message_digest: Id | None
    memory: Annotated[int, Field(ge=0, lt=2**63)] | None
    document_digest: Id | None = None


class Revocation(Request):
    revoked_key: Id
    at: Time


Entry = Erasure | Revocation
Named = TypeVar("Named", SessionRow, MessageRow)


def read_log(connection: Connection) -> Iterator[Entry]:
    for row in connection.execute(select(erasures).order_by(erasures.c.at)).mappings():
        yield Erasure(**row)
    for key in connection.execute(select(api_keys).where(api_keys.c.revoked_at.is_not(None))):
        yield Revocation(revoked_key=key.id, at=key.revoked_at)


def read_log_file(file: Path) -> Iterator[Entry]:
    for place, value in read_objects(file.open("rb"), str(file)):
        with validating(place):
            yield Revocation(**value) if "revoked_key" in value else Erasure(**value)


def replay(connection: Connection, log: Sequence[Entry]) -> int:
    """Do what this copy has missed of the log. Gives how many erasures found something to erase."""
    for entry in log:
        if isinstance(entry, Revocation):
            valid = (api_keys.c.id == entry.revoked_key) & api_keys.c.revoked_at.is_(None)
            connection.execute(api_keys.update().where(valid).values(revoked_at=entry.at))

    known = {entry.id: entry for entry in read_log(connection) if isinstance(entry, Erasure)}
    missed = {entry.id: entry for entry in log if isinstance(entry, Erasure) and entry.id not in known}
    if not missed:
        return 0
    by_user = defaultdict(list)
    for erasure in sorted(missed.values(), key=lambda erasure: erasure.at):
        by_user[erasure.user_digest].append(erasure)
    erased = sum(
        _erase(connection, user.id, erasure)
        for user in connection.execute(select(users.c.id, users.c.tenant, users.c.name)).all()
        for erasure in by_user.get(digest(user.tenant, user.name), ())
    )
    connection.execute(erasures.delete())  # erasing again has logged each of them a second time
    connection.execute(erasures.insert(), [erasure.model_dump() for erasure in (known | missed).values()])
    return erased


def _erase(connection: Connection, owner: int, erasure: Erasure) -> bool:
    """A name can be used again, so only what existed at the time of the erasure is meant."""

    def existed(row_type: type[R], table: Table, condition: ColumnElement[bool]) -> list[R]:
        return fetch(connection, row_type, select(table).where(condition, table.c.created_at <= erasure.at))

    def named(rows: Iterable[Named], wanted: str) -> Named | None:
        return next((row for row in rows if digest(erasure.tenant, row.name) == wanted), None)

    if not (user := existed(UserRow, users, users.c.id == owner) and user_by_id(connection, owner)):
        return False
    change = Change(connection, user, erasure.at, "restore")
    if erasure.memory is not None:
        found = existed(MemoryRow, memories, (memories.c.key == erasure.memory) & (memories.c.owner == owner))
        if found:
            delete(change, found[0])
        return bool(found)
    if erasure.document_digest is not None:
        passages = existed(
            MemoryRow, memories, (memories.c.owner == owner) & memories.c.document.is_not(None)
        )
        found = [
            row
            for row in passages
            if digest(erasure.tenant, row.document, row.scope) == erasure.document_digest
        ]
        remove_memories(change, found, "deleted")
        proposed = [
            row.id
            for row in existed(ProposalRow, proposals, proposals.c.owner == owner)
            if proposals_digest(erasure.tenant, row.scope) == erasure.document_digest
        ]
        connection.execute(proposals.delete().where(among(proposals.c.id, proposed)))
        return bool(found or proposed)
    if erasure.session_digest is None:
        erase_user(change)
    elif not (
        session := named(existed(SessionRow, sessions, sessions.c.owner == owner), erasure.session_digest)
    ):
        return False
    elif erasure.message_digest is None:
        erase_session(change, session)
    elif message := named(
        existed(MessageRow, messages, messages.c.session == session.id), erasure.message_digest
    ):
        erase_message(change, session, message)
    else:
        return False
    return True

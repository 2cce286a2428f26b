"""An agent's notes: one bounded text, replaced whole, and only by a writer who read the latest version."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection, func, select

from foreword.contracts.fields import MAX_MEMORY_CHARS, Id, NoNul, Request, Storable
from foreword.contracts.replies import Notes
from foreword.engine import Engine
from foreword.errors import Conflict, TooLarge
from foreword.store.memories import timestamp
from foreword.store.rows import NoteRow
from foreword.store.sql import fetch_one, upsert
from foreword.store.tables import notes
from foreword.store.users import Access, User, ensure_user, find_user

MAX_NAMES = 100


class NotesName(Request):
    user_id: Id
    name: Id = Field("default", description="Each of a user's agents may keep notes of its own.")


class NewNotes(NotesName):
    text: Annotated[str, Field(max_length=MAX_MEMORY_CHARS), Storable, NoNul]
    version: int = Field(ge=0, description="The version that was read, which is 0 before the first write.")


def read_notes(engine: Engine, access: Access, request: NotesName) -> Notes:
    with engine.db.read() as connection:
        return _current(connection, find_user(connection, access, request.user_id), request.name)


def write_notes(engine: Engine, access: Access, new: NewNotes) -> Notes:
    """The user's lock orders rival writers, those that both create the notes included."""
    now = engine.clock()
    with engine.db.write() as connection:
        user = ensure_user(connection, access, new.user_id, now)
        version = _current(connection, user, new.name)["version"]
        if version != new.version:
            raise Conflict(
                f"version: the notes are at version {version}, and this text was based on {new.version}. "
                "Read them again and merge"
            )
        if (
            version == 0
            and connection.scalar(select(func.count()).where(notes.c.owner == user.id)) == MAX_NAMES
        ):
            raise TooLarge(f"name: a user has notes under at most {MAX_NAMES} names")
        values = {"version": version + 1, "text": new.text, "updated_at": now}
        row = upsert(connection, notes).values(**user.owns, name=new.name, **values)
        connection.execute(row.on_conflict_do_update(index_elements=["owner", "name"], set_=values))
        return _current(connection, user, new.name)


def _current(connection: Connection, user: User | None, name: str) -> Notes:
    row = fetch_one(connection, NoteRow, select(notes).filter_by(owner=user.id, name=name)) if user else None
    if row is None:
        return {"name": name, "text": "", "version": 0, "updated_at": None}
    return {"name": name, "text": row.text, "version": row.version, "updated_at": timestamp(row.updated_at)}

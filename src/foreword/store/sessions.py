"""Finding a user's session, and opening one."""

from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from foreword.errors import Conflict, NotFound
from foreword.store.rows import SessionRow
from foreword.store.sql import fetch, fetch_one
from foreword.store.tables import sessions
from foreword.store.users import Access, User, find_user

_SESSION = select(sessions).where(
    sessions.c.owner == bindparam("owner"), sessions.c.name == bindparam("name")
)


def find_session(connection: Connection, user: User, name: str) -> SessionRow | None:
    return fetch_one(connection, SessionRow, _SESSION, {"owner": user.id, "name": name})


def require_session(
    connection: Connection, access: Access, user_id: str, session_id: str, *, lock: bool = False
) -> tuple[User, SessionRow]:
    user = find_user(connection, access, user_id, lock=lock)
    session = find_session(connection, user, session_id) if user else None
    if user is None or session is None or not access.reaches(session):
        raise NotFound("session_id: this user has no such session")
    return user, session


def ensure_session(
    connection: Connection, user: User, name: str, now: datetime, scope: str | None = None
) -> SessionRow:
    """The session of a user who is locked. With no `scope`, it keeps the one that it has."""
    new = sessions.insert().returning(sessions)
    values = {**user.owns, "name": name, "created_at": now, "last_at": now, "scope": scope}
    session = find_session(connection, user, name) or fetch(connection, SessionRow, new, values)[0]
    if scope in (None, session.scope):
        return session
    if not session.is_unplaced:
        raise Conflict("scope: this session began outside that scope, and a session cannot change scope")
    connection.execute(sessions.update().where(sessions.c.id == session.id).values(scope=scope))
    return session._replace(scope=scope)

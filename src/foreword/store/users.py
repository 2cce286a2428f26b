"""Whose data a call may touch, and the lock that orders all changes to one user's data."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, and_, bindparam, select, true

from foreword.errors import Forbidden, NotFound
from foreword.store.policy import Policy, Retention, parse_policy, policy_of
from foreword.store.rows import SessionRow
from foreword.store.sql import R, among, fetch, fetch_one, upsert
from foreword.store.tables import memories, messages, sessions, tenants, users
from foreword.store.views import EVERY_SCOPE, View

DEFAULT_TENANT = "default"


@dataclass(frozen=True, slots=True)
class Access:
    """What a key reaches: one tenant, and perhaps only one of its users, or one scope of each."""

    tenant: str = DEFAULT_TENANT
    user: str | None = None
    read_only: bool = False
    scope: str | None = None
    reads: tuple[str, ...] = ()  # the collections that it is granted
    writes: tuple[str, ...] = ()

    @property
    def is_narrow(self) -> bool:
        """Whether it reaches only the collections that it is granted."""
        return bool(self.user is not None or self.scope is not None or self.reads or self.writes)

    def may_read(self, collection: str) -> bool:
        return not self.is_narrow or collection in (*self.reads, *self.writes)

    def admit_collection(self, collection: str, *, write: bool = False) -> None:
        if not self.may_read(collection) or (write and self.is_narrow and collection not in self.writes):
            raise Forbidden(f"collection: this key may not {'write to' if write else 'read'} {collection}")

    def admit(self, user_id: str) -> None:
        if self.user is not None and self.user != user_id:
            raise Forbidden("user_id: this key is bound to another user")

    def own_scope(self, named: str | None, field: str = "scope") -> str | None:
        """The scope that a write goes to."""
        if self.scope is not None and named not in (None, self.scope):
            raise Forbidden(f"{field}: this key is bound to another scope")
        return self.scope or named

    def view(self, named: Sequence[str] | None = None, session: SessionRow | None = None) -> View:
        """What a read sees. With no session, no scopes named and no scope on the key, that is everything."""
        if named is None and session is None and self.scope is None:
            return EVERY_SCOPE
        if session and not (self.reaches(session) or session.is_unplaced):
            raise Forbidden("session_id: this key is bound to a scope, and the session is not in it")
        scopes = (self.own_scope(name, "scopes") for name in named or ())
        return View.of(self.scope, session.scope if session else None, *scopes)

    def reaches(self, session: SessionRow) -> bool:
        return self.scope in (None, session.scope)

    def admit_change(self, scope: str | None) -> None:
        if self.scope not in (None, scope):
            raise Forbidden("this key is bound to a scope, and can change nothing outside it")

    def admit_tenant(self) -> None:
        self.admit_change(None)
        if self.user is not None:
            raise Forbidden("this key is bound to one user, and the call concerns the whole tenant")

    def covers(self, table: Table) -> ColumnElement[bool]:
        """The rows in reach, of `users` or of a table that has an owner."""
        if self.user is None:
            return and_(table.c.tenant == self.tenant, self.in_scope(table))
        named = and_(users.c.tenant == self.tenant, users.c.name == self.user)
        owned = named if table is users else table.c.owner.in_(select(users.c.id).where(named))
        return and_(owned, self.in_scope(table))

    def in_scope(self, table: Table) -> ColumnElement[bool]:
        """Unscoped memories are shared with every scope. Unscoped sessions and proposals are not."""
        if self.scope and table is messages:
            return table.c.session.in_(select(sessions.c.id).where(self.in_scope(sessions)))
        if self.scope is None or "scope" not in table.c:
            return true()
        return self.view().holds(table.c.scope) if table is memories else table.c.scope == self.scope


@dataclass(frozen=True, slots=True)
class User:
    id: int
    tenant: str
    name: str
    revision: int
    policy: Policy
    retention: Retention
    ranker: str | None
    utc_offset: int = 0
    mask_after: int | None = None  # set while secrets wait to be masked
    collection: str | None = None  # its name, if it is no user but a collection

    @property
    def owns(self) -> dict[str, object]:
        """The columns that mark a new row as this user's."""
        return {"tenant": self.tenant, "owner": self.id}


class _UserWithTenant(NamedTuple):
    id: int
    tenant: str
    name: str
    revision: int
    retention: str | None
    policy: str | None
    ranker: str | None
    utc_offset: int
    chosen_retention: str | None
    mask_after: int | None
    collection: str | None


_USER = (
    select(users.c.id, users.c.tenant, users.c.name, users.c.revision, users.c.retention)
    .add_columns(tenants.c.policy, tenants.c.ranker, users.c.utc_offset)
    .add_columns(users.c.chosen_retention, users.c.mask_after, users.c.collection)
    .outerjoin(tenants, tenants.c.tenant == users.c.tenant)
)
_BY_NAME = _USER.where(users.c.tenant == bindparam("tenant"), users.c.name == bindparam("name"))
_BY_ID = _USER.where(users.c.id == bindparam("id"))
_BY_IDS = _USER.where(among(users.c.id, "ids"))
_LOCK_BY_NAME = _BY_NAME.with_for_update(of=users, key_share=True)
_LOCK_BY_ID = _BY_ID.with_for_update(of=users, key_share=True)


def _user(row: _UserWithTenant | None) -> User | None:
    if row is None:
        return None
    policy = parse_policy(row.policy)
    retention = Retention.model_validate_json(row.retention) if row.retention else policy.retention
    if row.collection:
        retention = Retention()
    elif row.chosen_retention:
        retention = retention.shortened(Retention.model_validate_json(row.chosen_retention))
    named = row.id, row.tenant, row.name, row.revision
    return User(*named, policy, retention, row.ranker, row.utc_offset, row.mask_after, row.collection)


def find_user(connection: Connection, access: Access, name: str, *, lock: bool = False) -> User | None:
    access.admit(name)
    statement = _LOCK_BY_NAME if lock else _BY_NAME
    return _user(fetch_one(connection, _UserWithTenant, statement, {"tenant": access.tenant, "name": name}))


def user_by_id(connection: Connection, id: int, *, lock: bool = False) -> User | None:
    """None once the user is erased, which is how a late job learns that it has nothing to do."""
    return _user(fetch_one(connection, _UserWithTenant, _LOCK_BY_ID if lock else _BY_ID, {"id": id}))


def users_by_id(connection: Connection, ids: Sequence[int]) -> list[User]:
    rows = fetch(connection, _UserWithTenant, _BY_IDS, {"ids": ids})
    return [user for row in rows if (user := _user(row))]


def nobody(connection: Connection, access: Access, name: str) -> User:
    """Asking about an unknown user, who may have been erased, stores nothing."""
    policy = policy_of(connection, access.tenant)
    return User(0, access.tenant, name, 0, policy, policy.retention, None)


def ensure_user(connection: Connection, access: Access, name: str, now: datetime) -> User:
    """The user, made if need be, and locked until the transaction ends."""
    while (user := find_user(connection, access, name, lock=True)) is None:
        new = upsert(connection, users).values(tenant=access.tenant, name=name, created_at=now)
        connection.execute(new.on_conflict_do_nothing())
    return user


def owned_row(
    connection: Connection,
    access: Access,
    row_type: type[R],
    column: ColumnElement[int],
    id: int,
    *,
    lock: bool = False,
) -> tuple[User, R]:
    """The row whose `column` is `id`, with its owner, if the caller may reach it."""
    table = column.table
    statement = select(table).where(column == id, access.covers(table))
    row = fetch_one(connection, row_type, statement)
    user = user_by_id(connection, row._asdict()["owner"], lock=lock) if row else None
    if lock:  # it may have changed while this transaction waited
        row = fetch_one(connection, row_type, statement)
    if user is None or row is None:
        raise NotFound("nothing has that id")
    return user, row


def revise(connection: Connection, user: User) -> None:
    """Raise the user's revision after a removal. A prompt assembled before it is then not recorded."""
    connection.execute(users.update().where(users.c.id == user.id).values(revision=users.c.revision + 1))

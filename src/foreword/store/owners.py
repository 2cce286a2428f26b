"""Collections, and requests that name either a user or a collection.

A collection is a row of `users`, so all that works on a user's memories works on its own. Where both are
locked, collections come first.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from pydantic import Field, model_validator
from sqlalchemy import Connection, bindparam, select

from foreword.contracts.fields import MAX_ID_CHARS, CollectionName, Id, Request
from foreword.contracts.replies import Unknown
from foreword.store.sql import among, upsert
from foreword.store.tables import users
from foreword.store.users import Access, User, ensure_user, find_user, user_by_id

_NAMED = select(users.c.id).where(
    users.c.tenant == bindparam("tenant"), users.c.collection == bindparam("collection")
)
_REVISIONS = (
    select(users.c.id, users.c.revision)
    .where(among(users.c.id, "ids"))
    .order_by(users.c.id)
    .with_for_update(read=True)
)


class Owned(Request):
    user_id: Id | None = None
    collection: CollectionName | None = Field(default=None, description="In place of `user_id`.")

    @model_validator(mode="after")
    def _has_one_owner(self) -> Self:
        if (self.user_id is None) == (self.collection is None):
            raise ValueError("give either user_id or collection")
        return self


def find_collection(connection: Connection, access: Access, name: str, *, lock: bool = False) -> User | None:
    """The lock is for writing, so it needs that grant."""
    access.admit_collection(name, write=lock)
    id = connection.scalar(_NAMED, {"tenant": access.tenant, "collection": name})
    return None if id is None else user_by_id(connection, id, lock=lock)


def ensure_collection(connection: Connection, access: Access, name: str, now: datetime) -> User:
    while (collection := find_collection(connection, access, name, lock=True)) is None:
        out_of_reach = "/" * MAX_ID_CHARS + name  # longer than any user's id
        new = upsert(connection, users).values(
            tenant=access.tenant, name=out_of_reach, collection=name, created_at=now
        )
        connection.execute(new.on_conflict_do_nothing())
    return collection


def find_owner(connection: Connection, access: Access, named: Owned, *, lock: bool = False) -> User | None:
    if named.collection:
        return find_collection(connection, access, named.collection, lock=lock)
    return find_user(connection, access, named.user_id or "", lock=lock)


def ensure_owner(connection: Connection, access: Access, named: Owned, now: datetime) -> User:
    if named.collection:
        return ensure_collection(connection, access, named.collection, now)
    return ensure_user(connection, access, named.user_id or "", now)


def unknown_among(names: Sequence[str], found: Sequence[User]) -> Unknown:
    """A collection that is not there counts as empty, and the reply says so in case its name is misspelt."""
    missing = sorted(set(names) - {collection.collection for collection in found})
    return {"unknown_collections": missing} if missing else {}


def hold_unchanged(connection: Connection, collections: Sequence[User]) -> bool:
    """Keep writers out until the transaction ends. False if any has changed since it was read."""
    known = {collection.id: collection.revision for collection in collections}
    return not known or dict(connection.execute(_REVISIONS, {"ids": list(known)}).all()) == known

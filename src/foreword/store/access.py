"""API keys. Only their digests are stored."""

import secrets
from datetime import datetime

import orjson
from sqlalchemy import Connection, bindparam, func, literal, select
from typing_extensions import TypedDict

from foreword.contracts.local import new_key
from foreword.errors import NotFound, Unauthorized
from foreword.store.memories import timestamp
from foreword.store.sql import to_json
from foreword.store.tables import api_keys
from foreword.store.users import Access
from foreword.text.digests import digest

_VALID = select(
    api_keys.c.tenant, api_keys.c.user_name, api_keys.c.read_only, api_keys.c.scope, api_keys.c.grants
).where(api_keys.c.digest == bindparam("digest"), api_keys.c.revoked_at.is_(None))


class KeyEntry(TypedDict):
    id: str
    tenant: str
    user_id: str | None
    scope: str | None
    reads: list[str]  # collections
    writes: list[str]
    read_only: bool
    label: str
    created_at: str
    revoked_at: str | None


def create_key(connection: Connection, access: Access, label: str, now: datetime) -> tuple[str, str]:
    """A new key's id, and the key itself, which cannot be read again."""
    id, key = f"key_{secrets.token_hex(6)}", new_key()
    reach = {"tenant": access.tenant, "user_name": access.user, "read_only": access.read_only}
    reach |= {"scope": access.scope, "grants": to_json({"reads": access.reads, "writes": access.writes})}
    connection.execute(
        api_keys.insert().values(id=id, digest=digest(key), label=label, created_at=now, **reach)
    )
    return id, key


def list_keys(connection: Connection) -> list[KeyEntry]:
    return [
        KeyEntry(
            id=key.id,
            tenant=key.tenant,
            user_id=key.user_name,
            scope=key.scope,
            reads=_granted(key.grants, "reads"),
            writes=_granted(key.grants, "writes"),
            read_only=key.read_only,
            label=key.label,
            created_at=timestamp(key.created_at),
            revoked_at=key.revoked_at and timestamp(key.revoked_at),
        )
        for key in connection.execute(select(api_keys).order_by(api_keys.c.created_at))
    ]


def revoke_key(connection: Connection, id: str, now: datetime) -> None:
    """The row stays, so that a restore can tell a revoked key from one that it has never seen."""
    first = func.coalesce(api_keys.c.revoked_at, literal(now, api_keys.c.revoked_at.type))
    revoke = api_keys.update().where(api_keys.c.id == id)
    if not connection.execute(revoke.values(revoked_at=first)).rowcount:
        raise NotFound("no key has that id: `foreword keys list` shows the ids")


def access_of(connection: Connection, key: str) -> Access:
    found = connection.execute(_VALID, {"digest": digest(key)}).first()
    if found is None:
        raise Unauthorized("Authorization: the key is unknown or revoked")
    reads, writes = (tuple(_granted(found.grants, right)) for right in ("reads", "writes"))
    return Access(found.tenant, found.user_name, found.read_only, found.scope, reads, writes)


def _granted(grants: str | None, right: str) -> list[str]:
    return list(orjson.loads(grants)[right]) if grants else []

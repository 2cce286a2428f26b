"""API keys. Only their digests are stored."""

import secrets
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from foreword.errors import Unauthorized
from foreword.store.sql import digest
from foreword.store.tables import api_keys
from foreword.store.users import Scope

_VALID = select(api_keys.c.tenant, api_keys.c.user_name, api_keys.c.read_only).where(
    api_keys.c.digest == bindparam("digest"), api_keys.c.revoked_at.is_(None)
)


def create_key(connection: Connection, scope: Scope, label: str, now: datetime) -> tuple[str, str]:
    """A new key's id, and the key itself, which cannot be read again."""
    id, key = f"key_{secrets.token_hex(6)}", f"fw_{secrets.token_urlsafe(32)}"
    reach = {"tenant": scope.tenant, "user_name": scope.user, "read_only": scope.read_only}
    connection.execute(
        api_keys.insert().values(id=id, digest=digest(key), label=label, created_at=now, **reach)
    )
    return id, key


def scope_of(connection: Connection, key: str) -> Scope:
    found = connection.execute(_VALID, {"digest": digest(key)}).first()
    if found is None:
        raise Unauthorized("Authorization: the key is unknown or revoked")
    return Scope(*found)

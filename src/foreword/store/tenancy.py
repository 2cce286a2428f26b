"""The operator's view of all tenants. A tenant exists as soon as a key, a user or a policy names it."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, func, select, union
from typing_extensions import TypedDict

from foreword.store.policy import policy_of
from foreword.store.tables import api_keys, tenants, users
from foreword.store.tallies import spent_this_month


class TenantEntry(TypedDict):
    tenant: str
    users: int
    claude_dollars_this_month: float
    policy: dict[str, Any]


def list_tenants(connection: Connection, now: datetime) -> list[TenantEntry]:
    names = connection.scalars(union(*(select(table.c.tenant) for table in (tenants, api_keys, users)))).all()
    sizes = dict(
        connection.execute(
            select(users.c.tenant, func.count()).filter_by(collection=None).group_by(users.c.tenant)
        ).all()
    )
    return [
        TenantEntry(
            tenant=name,
            users=sizes.get(name, 0),
            claude_dollars_this_month=spent_this_month(connection, name, now),
            policy=policy_of(connection, name).model_dump(),
        )
        for name in sorted(names)
    ]

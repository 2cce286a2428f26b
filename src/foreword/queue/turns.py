"""Whose work is next. Tenants take turns in each lane, and so do each tenant's users."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from foreword.store.rows import Lane
from foreword.store.sql import fetch
from foreword.store.tables import work
from foreword.store.work import NOT_FAILED

ALONE_AFTER = 2  # attempts, since the work may be what kills its worker


class Due(NamedTuple):
    id: int
    tenant: str
    owner: int | None
    attempts: int


_OPEN = select(*work.c[Due._fields]).where(
    work.c.lane == bindparam("lane"),
    NOT_FAILED,
)
_IS_DUE = work.c.due_at <= bindparam("now")
_DUE = _OPEN.where(_IS_DUE)
_UNDER_WAY = _OPEN.where(work.c.tenant == bindparam("tenant"), _IS_DUE | work.c.lease.is_not(None)).limit(1)
_OLDEST = _DUE.order_by(work.c.due_at, work.c.id).limit(bindparam("size"))
_FIRST_TENANT = _DUE.order_by(work.c.tenant).limit(1)
_NEXT_TENANT = _FIRST_TENANT.where(work.c.tenant > bindparam("tenant"))
_OF_TENANT = (
    _DUE.where(work.c.tenant == bindparam("tenant"))
    .order_by(work.c.owner, work.c.due_at, work.c.id)
    .limit(bindparam("size"))
)
_NEXT_OWNERS = _OF_TENANT.where(work.c.owner > bindparam("owner"))
_OWNERLESS = _OF_TENANT.where(work.c.owner.is_(None))

# Who was served last. Each process goes round by itself, so nothing is written to keep the order.
_last_tenant: dict[Lane, str] = {}
_last_owner: dict[tuple[Lane, str], int] = {}


def is_due(connection: Connection, lane: Lane, now: datetime) -> bool:
    return connection.execute(_OLDEST, {"lane": lane, "now": now, "size": 1}).first() is not None


def choose(connection: Connection, lane: Lane, now: datetime, size: int) -> tuple[list[int], bool]:
    """The ids of up to `size` rows that are due, and whether that leaves others."""
    seen = chosen = fetch(connection, Due, _OLDEST, {"lane": lane, "now": now, "size": size + 1})
    if len(seen) > size or (seen and lane == "backfill"):
        chosen = _go_round(connection, lane, now, size)
    together = [row for row in chosen if row.attempts < ALONE_AFTER]
    chosen = together if chosen[:1] == together[:1] else chosen[:1]
    return [row.id for row in chosen], len(chosen) < len(seen)


def _go_round(connection: Connection, lane: Lane, now: datetime, size: int) -> list[Due]:
    """Each step is one seek in an index, so a long backlog makes the choice no slower."""
    due, chosen, visited = {"lane": lane, "now": now}, list[Due](), set[str]()
    while len(chosen) < size:
        later = fetch(connection, Due, _NEXT_TENANT, due | {"tenant": _last_tenant.get(lane, "")})
        found = later or fetch(connection, Due, _FIRST_TENANT, due)
        if not found or (tenant := found[0].tenant) in visited:
            break
        visited.add(tenant)
        _last_tenant[lane] = tenant
        theirs = due | {"tenant": tenant, "size": size - len(chosen), "owner": 0}
        if lane == "backfill" and _is_importing(connection, tenant, now):
            continue
        rows = (
            fetch(connection, Due, _NEXT_OWNERS, theirs | {"owner": _last_owner.get((lane, tenant), 0)})
            or fetch(connection, Due, _OWNERLESS, theirs)
            or fetch(connection, Due, _NEXT_OWNERS, theirs)
        )
        _last_owner[lane, tenant] = (rows[-1].owner or 0) if rows else 0
        chosen += rows
    return chosen


def _is_importing(connection: Connection, tenant: str, now: datetime) -> bool:
    """An import becomes searchable before its statements are sought."""
    return connection.execute(_UNDER_WAY, {"lane": "bulk", "tenant": tenant, "now": now}).first() is not None

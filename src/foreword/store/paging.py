"""Keyset paging, which stays fast and skips nothing while rows come and go."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, literal, tuple_

from foreword.contracts.fields import Paged
from foreword.contracts.replies import Page
from foreword.errors import Invalid
from foreword.store.sql import R, fetch

T = TypeVar("T")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)


def page(
    connection: Connection,
    row_type: type[R],
    statement: Select[*tuple[Any, ...]],
    order: Sequence[ColumnElement[Any]],
    paged: Paged,
    present: Callable[[R], T],
) -> Page[T]:
    """Newest first by `order`: an integer key, or a time and then an integer key."""
    if paged.cursor:
        statement = statement.where(tuple_(*order) < tuple_(*_position(paged.cursor, order)))
    rows = fetch(connection, row_type, statement.order_by(*(c.desc() for c in order)).limit(paged.limit + 1))
    cursor = None
    if len(rows) > paged.limit:
        *moment, key = (getattr(rows[-2], column.name) for column in order)
        cursor = "_".join([*(str((value - EPOCH) // TICK) for value in moment), str(key)])
    return {"results": [present(row) for row in rows[: paged.limit]], "next_cursor": cursor}


def _position(cursor: str, order: Sequence[ColumnElement[Any]]) -> list[ColumnElement[Any]]:
    try:
        *moment, key = map(int, cursor.split("_"))
        key.to_bytes(8, signed=True)
        values = [*(EPOCH + ticks * TICK for ticks in moment), key]
        return [literal(value, column.type) for value, column in zip(values, order, strict=True)]
    except (ValueError, OverflowError):
        raise Invalid("cursor: must be a next_cursor from this listing") from None

"""Keyset paging, which stays fast and skips nothing while rows come and go."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, literal, tuple_

from foreword.contracts.fields import Paged
from foreword.contracts.replies import Page
from foreword.errors import Invalid
from foreword.store.sql import R, fetch

T = TypeVar("T")
E = TypeVar("E")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)


def page(
    connection: Connection,
    row_type: type[R],
    statement: Select[*tuple[Any, ...]],
    order: Sequence[ColumnElement[Any]],
    paged: Paged,
    present: Callable[[R], T],
    *,
    ascending: bool = False,
) -> Page[T]:
    """Newest first, unless `ascending`, by `order`: an integer key, or a time and then an integer key."""
    if paged.cursor:
        values = zip(_position(paged.cursor, len(order)), order, strict=True)
        last = tuple_(*(literal(value, column.type) for value, column in values))
        statement = statement.where(tuple_(*order) > last if ascending else tuple_(*order) < last)
    ordered = statement.order_by(*(column if ascending else column.desc() for column in order))
    rows = fetch(connection, row_type, ordered.limit(paged.limit + 1))
    cursor = None
    if len(rows) > paged.limit:
        cursor = _cursor([getattr(rows[-2], column.name) for column in order])
    return {"results": [present(row) for row in rows[: paged.limit]], "next_cursor": cursor}


def page_of_list(
    entries: Sequence[E], order: Callable[[E], tuple[datetime, int]], paged: Paged, present: Callable[[E], T]
) -> Page[T]:
    """The same, for entries that no statement gives."""
    if paged.cursor:
        position = _position(paged.cursor, 2)
        entries = [entry for entry in entries if order(entry) < position]
    chosen = sorted(entries, key=order, reverse=True)[: paged.limit]
    cursor = _cursor(order(chosen[-1])) if len(entries) > paged.limit else None
    return {"results": [*map(present, chosen)], "next_cursor": cursor}


def _cursor(position: Sequence[Any]) -> str:
    *moment, key = position
    return "_".join([*(str((value - EPOCH) // TICK) for value in moment), str(key)])


def _position(cursor: str, length: int) -> tuple[Any, ...]:
    with suppress(ValueError, OverflowError):
        *moment, key = map(int, cursor.split("_"))
        key.to_bytes(8, signed=True)
        if len(moment) + 1 == length:
            return *(EPOCH + ticks * TICK for ticks in moment), key
    raise Invalid("cursor: must be a next_cursor from this listing")

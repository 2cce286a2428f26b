"""The few statements and encodings that differ between the databases, or that every stage needs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import orjson
import sqlalchemy
from sqlalchemy import (
    ColumnElement,
    Connection,
    Dialect,
    Executable,
    String,
    Table,
    TypeDecorator,
    bindparam,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

R = TypeVar("R", bound=NamedTuple)
Parameters = Mapping[str, Any] | None


def to_json(value: object) -> str:
    return orjson.dumps(value).decode()


def fetch(
    connection: Connection, row_type: type[R], statement: Executable, parameters: Parameters = None
) -> list[R]:
    """The statement's rows as named tuples, whose attributes read several times faster than SQLAlchemy's."""
    result = connection.execute(statement, parameters)
    columns, rows = tuple(result.keys()), result.all()
    _require_columns(row_type, columns)
    return list(map(partial(tuple.__new__, row_type), rows))


def fetch_one(
    connection: Connection, row_type: type[R], statement: Executable, parameters: Parameters = None
) -> R | None:
    """The first row, of a statement that finds at most one or has a limit."""
    rows = fetch(connection, row_type, statement, parameters)
    return rows[0] if rows else None


def fetch_pairs(
    connection: Connection, row_type: type[R], statement: Executable, parameters: Parameters = None
) -> list[tuple[R, Any]]:
    """For a statement that selects a row and one more column: each row with that column's value."""
    result = connection.execute(statement, parameters)
    columns, rows = tuple(result.keys()), result.all()
    _require_columns(row_type, columns[:-1])
    return [(tuple.__new__(row_type, row[:-1]), row[-1]) for row in rows]


def _require_columns(row_type: type[NamedTuple], columns: tuple[str, ...]) -> None:
    if columns != row_type._fields:
        raise TypeError(f"{row_type.__name__} has the fields {row_type._fields}, not {columns}")


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that takes `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


class _Integers(TypeDecorator[Sequence[int]]):
    impl = String
    cache_ok = True

    def process_bind_param(self, value: Sequence[int] | None, dialect: Dialect) -> str:
        listed = to_json(value)
        return listed if dialect.name == "sqlite" else f"{{{listed[1:-1]}}}"


class _Unpacked(FunctionElement[int]):
    inherit_cache = True


@compiles(_Unpacked)
def _unpack(element: _Unpacked, compiler: SQLCompiler, **options: Any) -> str:
    listed = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "sqlite":
        return f"IN (SELECT value FROM json_each({listed}))"
    return f"= ANY(CAST({listed} AS bigint[]))"


def among(column: ColumnElement[Any], keys: Sequence[int] | str) -> ColumnElement[bool]:
    """`column IN keys` as one parameter, however many keys. A string names a parameter to bind later."""
    if isinstance(keys, str):
        return column.bool_op("")(_Unpacked(bindparam(keys, type_=_Integers())))
    return column.bool_op("")(_Unpacked(bindparam(None, list(keys), type_=_Integers())))


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """`column + 0`, which keeps the planner from using its index where the statement has a better one."""
    return column + sqlalchemy.literal_column("0")

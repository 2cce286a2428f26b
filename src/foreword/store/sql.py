"""The few statements and encodings that differ between the databases, or that every stage needs."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import orjson
import sqlalchemy
from sqlalchemy import ColumnElement, Connection, Dialect, Executable, Table, TextClause, bindparam, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import UserDefinedType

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


@cache
def insert_new(table: Table) -> TextClause:
    """Whole rows, but for those that are there. As text, since SQLAlchemy compiles an upsert at each call."""
    names, values = (", ".join(form.format(column.name) for column in table.c) for form in ('"{}"', ":{}"))
    statement = text(f"INSERT INTO {table.name} ({names}) VALUES ({values}) ON CONFLICT DO NOTHING")
    return statement.bindparams(*(bindparam(column.name, type_=column.type) for column in table.c))


class _Integers(UserDefinedType[Sequence[int]]):
    """Sent with no type. PostgreSQL would parse a string that is cast to an array once for every row."""

    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], str]:
        return to_json if dialect.name == "sqlite" else lambda keys: f"{{{to_json(keys)[1:-1]}}}"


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

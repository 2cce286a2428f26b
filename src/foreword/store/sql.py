"""The few statements and encodings that differ between the databases, or that every stage needs."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import orjson
import sqlalchemy
from sqlalchemy import ColumnElement, Connection, Dialect, Result, String, Table, TypeDecorator, bindparam
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

Row: TypeAlias = Any  # a row's columns are attributes, which no type checker can see


def to_json(value: object) -> str:
    return orjson.dumps(value).decode()


def records(result: Result[*tuple[Any, ...]]) -> list[Row]:
    """Rows as plain named tuples, whose attributes read several times faster than SQLAlchemy's."""
    return list(map(_record_type(tuple(result.keys())), result.all()))


@cache
def _record_type(names: tuple[str, ...]) -> Callable[[Any], Row]:
    return partial(tuple.__new__, namedtuple("Record", names))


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
    """An integer column that the planner must not start from, as the statement has a better key."""
    return column + sqlalchemy.literal_column("0")

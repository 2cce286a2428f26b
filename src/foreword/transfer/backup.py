"""A backup is one SQLite file with the store's own schema, whichever database it was taken from."""

import os
from pathlib import Path

from sqlalchemy import Connection, Table, select, text

from foreword.errors import Conflict, Unavailable
from foreword.store.database import Database
from foreword.store.disk import require_room
from foreword.store.sqlite import SQLite
from foreword.store.tables import metadata
from foreword.store.upgrade import upgrade
from foreword.transfer.scratch import scratch_folder

BATCH = 500
_USED_BYTES = text(
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
NUMBERED = [table for table in metadata.sorted_tables if table.dialect_options["sqlite"]["autoincrement"]]


def back_up(database: Database, file: Path) -> None:
    """One moment of a store that may be in use. The file appears only once it is whole."""
    if file.exists():
        raise Conflict(f"{file} exists already: a backup replaces no file")
    try:
        with scratch_folder(file.parent) as folder, database.without_deadlines():
            partial = folder / "backup"
            partial.touch(mode=0o600)
            with database.read() as connection:
                if isinstance(database, SQLite):
                    require_room(file.parent, connection.execute(_USED_BYTES).scalar_one(), "the backup")
                    connection.execute(text("VACUUM INTO :file"), {"file": str(partial)})
                else:
                    _copy_to_file(connection.execution_options(isolation_level="REPEATABLE READ"), partial)
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            partial.rename(file)
    except OSError as error:
        raise Unavailable(f"{file} cannot be written: {error.strerror}") from None


def _copy_to_file(source: Connection, file: Path) -> None:
    copy = SQLite(file)
    try:
        upgrade(copy)
        with copy.write() as target:
            copy_tables(source, target)
        with copy.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=DELETE")  # so it can be read from any medium
    finally:
        copy.close()


def copy_tables(source: Connection, target: Connection) -> None:
    """Stream all rows into empty tables. The target will hand out no id that either side ever has."""
    last_ids = {table: max(_last_id(source, table), _last_id(target, table)) for table in NUMBERED}
    for table in metadata.sorted_tables:
        with source.execute(select(table).execution_options(yield_per=BATCH)) as rows:
            for batch in rows.mappings().partitions():
                target.execute(table.insert(), [dict(row) for row in batch])
    for table, last in last_ids.items():
        if last:
            _set_last_id(target, table, last)


def _last_id(connection: Connection, table: Table) -> int:
    if connection.dialect.name == "sqlite":
        statement = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    else:
        statement = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id'))"
    return connection.scalar(text(statement), {"table": table.name}) or 0


def _set_last_id(connection: Connection, table: Table, last: int) -> None:
    values = {"table": table.name, "last": last}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :last)"), values)
    else:
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"), values)

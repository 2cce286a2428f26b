"""Putting a backup in place of the store, in one transaction, without what has been erased since."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Table, func, select, text
from typing_extensions import TypedDict

from foreword.engine import hold_folder
from foreword.errors import Conflict, Invalid
from foreword.settings import Settings
from foreword.store.database import APPLICATION, SQLite, open_database
from foreword.store.sql import fetch
from foreword.store.tables import api_keys, memories, messages, metadata, skills, spaces, tenants, users
from foreword.transfer.backup import copy_tables
from foreword.transfer.erasure_log import Entry, read_log, replay


class _Space(NamedTuple):
    space: str
    size: int


_SPACES = select(spaces.c.space, spaces.c.size)
_OTHER_PROCESSES = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = :name AND pid <> pg_backend_pid()"
)


class Restored(TypedDict):
    users: int
    messages: int
    memories: int
    erased_again: int


def restore(settings: Settings, file: Path, log: Sequence[Entry], *, replace: bool) -> Restored:
    """The store's own log is replayed along with `log`."""
    with ExitStack() as opened:
        staged = opened.enter_context(_working_copy(file))
        if not (settings.fleet or hold_folder(settings, opened)):
            raise Conflict(f"the data folder {settings.data} is in use: stop `foreword serve` first")
        database = opened.enter_context(closing(open_database(settings)))
        with database.write() as target:
            _claim(target, replace)
            # Erasing first, in the working copy, keeps erased text out of the store's files altogether.
            with staged.write() as source:
                erased = replay(source, [*log, *read_log(target)])
            with staged.read() as source:
                indexed = {*fetch(target, _Space, _SPACES), *fetch(source, _Space, _SPACES)}
                _empty(target)
                copy_tables(source, target)
                restored = Restored(
                    users=_count(source, users),
                    messages=_count(source, messages),
                    memories=_count(source, memories),
                    erased_again=erased,
                )
            _drop_index(settings, indexed)
        database.scrub()
    return restored


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


@contextmanager
def _working_copy(file: Path) -> Iterator[SQLite]:
    """The backup, checked and brought to the current schema. The file itself is only read."""
    with tempfile.TemporaryDirectory(prefix="foreword-restore-") as folder:
        path = Path(folder) / "copy"
        try:
            with (
                closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as original,
                closing(sqlite3.connect(path)) as copy,
            ):
                original.backup(copy)
                copy.execute("SELECT 1 FROM alembic_version, erasures, spaces LIMIT 0")
                if copy.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise Invalid(f"{file} is damaged")
        except sqlite3.Error as error:
            raise Invalid(f"{file} cannot be read as a Foreword backup: {error}") from None
        with closing(SQLite(path)) as staged:
            staged.migrate()
            yield staged


def _claim(target: Connection, replace: bool) -> None:
    if target.dialect.name == "postgresql":
        if target.scalar(_OTHER_PROCESSES, {"name": APPLICATION}):
            raise Conflict("other Foreword processes are using the database: stop the API and workers first")
        target.exec_driver_sql(f"LOCK {', '.join(metadata.tables)}")
    if not replace and any(_count(target, table) for table in (users, api_keys, tenants, skills)):
        raise Conflict("the store already holds data: pass --replace to put the backup in its place")


def _empty(target: Connection) -> None:
    if target.dialect.name == "postgresql":
        target.exec_driver_sql(f"TRUNCATE {', '.join(metadata.tables)}")
    else:
        for table in reversed(metadata.sorted_tables):
            target.execute(table.delete())


def _drop_index(settings: Settings, indexed: set[_Space]) -> None:
    """Its points are of the data being replaced. The next start fills it from the stored vectors."""
    if not settings.fleet:
        shutil.rmtree(settings.data / "index", ignore_errors=True)
        return
    from foreword.index.server import open_collection

    for space, size in indexed:
        with closing(open_collection(settings, space, size)) as index:
            index.drop()

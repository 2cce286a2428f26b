"""Putting a backup in place of the store, in one transaction, without what has been erased since."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, select, text
from typing_extensions import TypedDict

from foreword.engine import wall_clock
from foreword.errors import Conflict, Invalid
from foreword.settings import Settings
from foreword.store.database import Database
from foreword.store.opening import INDEX_FOLDER, hold_folder, open_database
from foreword.store.postgresql import OUR_NAMES, PostgreSQL
from foreword.store.spaces import SILENT_LEASES
from foreword.store.sql import fetch
from foreword.store.sqlite import SQLite
from foreword.store.tables import api_keys, memories, messages, metadata, skills, spaces, tenants, users
from foreword.store.upgrade import upgrade
from foreword.transfer.backup import copy_tables
from foreword.transfer.erasure_log import Entry, read_log, replay
from foreword.transfer.scratch import scratch_folder


class _Space(NamedTuple):
    space: str
    size: int


_SPACES = select(spaces.c.space, spaces.c.size)
_OTHER_PROCESSES = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name ~ :names AND pid <> pg_backend_pid()"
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
        database = opened.enter_context(closing(open_database(settings, holds_folder=True)))
        with database.without_deadlines(), database.write() as target:
            _claim(settings, database, target, replace)
            # Erasing first, in the working copy, keeps erased text out of the store's files altogether.
            with staged.write() as source:
                erased = replay(source, [*log, *read_log(target)])
            with staged.read() as source:
                indexed = {*fetch(target, _Space, _SPACES), *fetch(source, _Space, _SPACES)}
                _empty(target)
                copy_tables(source, target)
                restored = Restored(
                    users=_count(source, users, users.c.collection.is_(None)),
                    messages=_count(source, messages),
                    memories=_count(source, memories),
                    erased_again=erased,
                )
            _drop_index(settings, indexed)
        database.scrub()  # its log holds what was replaced
    return restored


def _count(connection: Connection, table: Table, *chosen: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).select_from(table).where(*chosen)).scalar_one()


@contextmanager
def _working_copy(file: Path) -> Iterator[SQLite]:
    """The backup, checked and brought to the current schema. The file itself is only read."""
    with scratch_folder(Path(tempfile.gettempdir())) as folder:
        path = folder / "copy"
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
            upgrade(staged)
            yield staged


def _claim(settings: Settings, database: Database, target: Connection, replace: bool) -> None:
    if isinstance(database, PostgreSQL):
        if database.pooled:  # a pooler's connections outlast their clients, so the heartbeats must tell
            silence = timedelta(seconds=SILENT_LEASES * settings.lease_seconds)
            if target.scalar(select(func.count()).where(spaces.c.seen_at > wall_clock() - silence)):
                raise Conflict(
                    "other Foreword processes are using the database: stop the API and workers, "
                    f"and wait {silence.seconds} seconds"
                )
        elif target.scalar(_OTHER_PROCESSES, {"names": OUR_NAMES}):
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
        shutil.rmtree(settings.data / INDEX_FOLDER, ignore_errors=True)
        return
    from foreword.index.server import open_collection

    for space, size in indexed:
        with closing(open_collection(settings, space, size)) as index:
            index.drop()

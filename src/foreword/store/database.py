"""Connections and transactions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from foreword.errors import Invalid, Unavailable
from foreword.settings import Settings

SQLITE_FILE = "foreword.db"
QUEUED = "queued"  # where a connection lists the work that its transaction added
UNREACHABLE = (OperationalError, PoolTimeout)
MIGRATION_LOCK = 0x466F7265
_migrating = threading.Lock()  # Alembic keeps its context in module globals


def open_database(settings: Settings) -> "Database":
    """The store that the settings name, migrated to the current schema."""
    if settings.database_url:
        database: Database = PostgreSQL(settings.database_url)
    else:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = SQLite(settings.data / SQLITE_FILE)
    try:
        database.migrate()
    except OperationalError as error:
        cause = " ".join(str(error.orig).partition("\n")[0].split())
        raise Unavailable(f"the database cannot be opened: {cause}") from None
    return database


class Database:
    def __init__(self, url: URL, **options: Any) -> None:
        # Parameters hold users' text, so they stay out of errors.
        self.pool = create_engine(url, hide_parameters=True, pool_use_lifo=True, **options)
        self.on_queued: Callable[[list[tuple[int, str, str]]], None] = lambda queued: None

    def read(self) -> Connection:
        """A connection, to use in `with`, on which each statement sees the latest commit."""
        return self.pool.connect()

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """A transaction. One that is not durable survives a crash, but perhaps not a power cut."""
        with self._begin(durable) as connection:
            queued = connection.info[QUEUED] = list[tuple[int, str, str]]()
            yield connection
        if queued:
            self.on_queued(queued)

    @contextmanager
    def _begin(self, durable: bool) -> Iterator[Connection]:
        with self.pool.connect().execution_options(isolation_level="READ COMMITTED") as connection:
            yield connection
            connection.commit()

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "foreword.store:migrations")
        with _migrating, self.write() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise Unavailable(f"the store was written by a newer Foreword: {error}") from None

    def scrub(self) -> None:
        """Remove deleted text from the database's files, where the database allows it."""

    def close(self) -> None:
        self.pool.dispose()


class PostgreSQL(Database):
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url).set(drivername="postgresql+psycopg")
        except (ArgumentError, ValueError):
            raise Invalid("FOREWORD_DATABASE_URL: is not a valid URL") from None
        super().__init__(
            address,
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_size=10,
            connect_args={"connect_timeout": 5},
        )


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite", database=str(path))
        super().__init__(url, max_overflow=-1, connect_args={"isolation_level": None, "timeout": 60})
        event.listen(self.pool, "connect", self._configure)
        # Threads queue here, since SQLite's own wait for its one writer is a slow poll.
        self._writing = threading.Lock()

    @staticmethod
    def _configure(connection: Any, _record: object) -> None:
        for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON", "cache_size=-8000"):
            connection.execute(f"PRAGMA {pragma}")

    @contextmanager
    def _begin(self, durable: bool) -> Iterator[Connection]:
        with self._writing, self.pool.begin() as connection:
            driver: Any = connection.connection.driver_connection
            driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            driver.execute("BEGIN IMMEDIATE")
            yield connection

    def scrub(self) -> None:
        with self._writing, self.pool.connect() as connection:
            blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        if blocked:
            raise Unavailable("an open reader keeps SQLite's log from being emptied")

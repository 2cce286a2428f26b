"""Connections and transactions."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from foreword.errors import Invalid, Unavailable
from foreword.settings import Settings

SQLITE_FILE = "foreword.db"
APPLICATION = "foreword"  # how PostgreSQL lists our connections
QUEUED = "queued"  # where a connection lists the work that its transaction added
UNREACHABLE = (OperationalError, PoolTimeout)
REWRITE_SHARE = 0.1  # of the time, at most, goes on rewriting SQLite's file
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
    except DBAPIError as error:
        raise Unavailable(f"the database cannot be opened: {cause_of(error)}") from None
    return database


def cause_of(error: DBAPIError) -> str:
    """The driver's first line. Later ones may quote a row."""
    return " ".join(str(error.orig).partition("\n")[0].split())


def migrations() -> Config:
    config = Config()
    config.set_main_option("script_location", "foreword.store:migrations")
    return config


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
        config = migrations()
        with _migrating, self.write() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise Unavailable(f"the store was written by a newer Foreword: {error}") from None

    def scrub(self, *, rewrite: bool = True) -> None:
        """Remove deleted text from the database's files, where the database allows it."""

    def rest_before_rewrite(self) -> float:
        """Seconds to wait before the next rewrite, which holds up writers."""
        return 0

    def close(self) -> None:
        self.pool.dispose()


class PostgreSQL(Database):
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url).set(drivername="postgresql+psycopg")
        except (ArgumentError, ValueError):
            raise Invalid("FOREWORD_DATABASE_URL: is not a valid URL") from None
        if "@" in (address.host or ""):  # the rest of the password, which an error would then show
            raise Invalid("FOREWORD_DATABASE_URL: write an @ in the password as %40")
        super().__init__(
            address,
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_size=10,
            connect_args={"connect_timeout": 5, "application_name": APPLICATION},
        )


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite", database=str(path))
        super().__init__(url, max_overflow=-1, connect_args={"isolation_level": None, "timeout": 60})
        event.listen(self.pool, "connect", self._configure)
        # Threads queue here, since SQLite's own wait for its one writer is a slow poll.
        self._writing = threading.Lock()
        self._rested_at = 0.0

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

    def rest_before_rewrite(self) -> float:
        return max(self._rested_at - time.monotonic(), 0)

    def scrub(self, *, rewrite: bool = True) -> None:
        with self._writing, self.pool.connect() as connection:
            if rewrite:  # `secure_delete` misses the stale copies that rebalancing leaves inside live pages
                started = time.monotonic()
                connection.exec_driver_sql("VACUUM")
                self._rested_at = started + (time.monotonic() - started) / REWRITE_SHARE
            blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        if blocked:
            raise Unavailable("an open reader keeps SQLite's log from being emptied")

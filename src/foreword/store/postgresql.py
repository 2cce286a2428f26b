"""PostgreSQL, directly or through a pooler such as PgBouncer, with a deadline on every call."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import Connection, event, inspect, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, OperationalError

from foreword.errors import DiskFull, Invalid, StoreUnavailable
from foreword.store.database import UPGRADED, Database
from foreword.store.migrations import latest_revision
from foreword.store.tables import metadata

# A process calls itself `foreword/REVISION`, and release 0.1.0 plain `foreword`. PgBouncer passes the name
# on with each transaction, and may add the client's address after a space.
OUR_NAMES = "^foreword(/| |$)"
FENCED = "FW001"  # the SQLSTATE of a write that the fence refuses
UPGRADE_LOCK = 0x466F7265

# A frozen server keeps its sockets open and runs none of its own timeouts, so the client keeps the time.
QUIET_SECONDS = 2  # after this long with no reply, a second connection asks whether the server is alive
ANSWER_SECONDS = 3  # for a new connection
READ_SECONDS = 60  # for a statement, on a server that is alive
WRITE_SECONDS = 300  # erasing a very large user is one statement

T = TypeVar("T")


class NoAnswer(psycopg.OperationalError):
    """The server kept a call waiting past its deadline."""


class _Connection(psycopg.Connection[Any]):
    """psycopg does all its waiting for the server in `wait`."""

    def check_wait(self, seconds: float) -> None:
        """Raises `NoAnswer` to give up a wait of this length."""
        if seconds > ANSWER_SECONDS:
            raise NoAnswer("the database does not answer")

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        try:
            return super().wait(self._timed(gen), *arguments, **options)
        except NoAnswer:
            self.close()
            raise

    def _timed(self, steps: PQGen[T]) -> PQGen[T]:
        started = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                if not (ready := (yield awaited)):
                    self.check_wait(time.monotonic() - started)
                awaited = steps.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result


class PostgreSQL(Database):
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url).set(drivername="postgresql+psycopg")
        except (ArgumentError, ValueError):
            raise Invalid("FOREWORD_DATABASE_URL: is not a valid URL") from None
        if "@" in (address.host or ""):  # the rest of the password, which an error would then show
            raise Invalid("FOREWORD_DATABASE_URL: write an @ in the password as %40")
        self._name = f"foreword/{latest_revision()}"
        super().__init__(
            address,
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_size=10,
            pool_timeout=10,
            connect_args={"connect_timeout": ANSWER_SECONDS, "application_name": self._name},
        )
        event.listen(self.pool, "do_connect", self._connect)
        self.pooled = False  # whether a pooler stands in between, once a connection is made
        self._patient = False
        self._parameters: dict[str, Any] = {}
        self._probing = threading.Lock()
        self._probed_at, self._frozen = float("-inf"), False

    @contextmanager
    def without_deadlines(self) -> Iterator[None]:
        before, self._patient = self._patient, True
        try:
            yield
        finally:
            self._patient = before

    @contextmanager
    def upgrading(self) -> Iterator[Connection]:
        with self.without_deadlines(), self.write() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({UPGRADE_LOCK})")
            yield connection

    def unfence(self, connection: Connection) -> None:
        # Every lock is taken before any work is done, as running processes take them in other orders.
        while tables := _tables(connection):
            try:
                with connection.begin_nested():
                    connection.exec_driver_sql(f"LOCK {', '.join(tables)}")
                break
            except OperationalError as error:
                if not isinstance(error.orig, psycopg.errors.DeadlockDetected):
                    raise
        connection.exec_driver_sql("DROP FUNCTION IF EXISTS foreword_fence CASCADE")

    def fence(self, connection: Connection) -> None:
        connection.exec_driver_sql(
            "CREATE FUNCTION foreword_fence() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN RAISE '{UPGRADED}' USING ERRCODE = '{FENCED}'; END $$"
        )
        caller = "split_part(current_setting('application_name'), ' ', 1)"
        for table in _tables(connection):
            connection.exec_driver_sql(
                f"CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table} "
                f"WHEN ({caller} <> '{self._name}' AND {caller} ~ '{OUR_NAMES}') "
                "EXECUTE FUNCTION foreword_fence()"
            )

    @contextmanager
    def _begin(self, durable: bool) -> Iterator[Connection]:
        with self.pool.connect().execution_options(isolation_level="READ COMMITTED") as connection:
            yield connection
            connection.commit()

    def _explain(self, context: ExceptionContext) -> None:
        error = context.original_exception
        if isinstance(error, psycopg.errors.DiskFull):
            raise DiskFull("the database's disk is full: writes go on once there is room")
        if isinstance(error, psycopg.errors.DataCorrupted | psycopg.errors.IndexCorrupted):
            self.damaged = True
            raise StoreUnavailable("the database is damaged: PostgreSQL's log says where")
        if getattr(error, "sqlstate", None) == FENCED:
            raise StoreUnavailable(UPGRADED)

    def _connect(self, _dialect: Any, _record: Any, _positional: Any, parameters: dict[str, Any]) -> Any:
        if self._frozen and self._was_just_probed():
            raise NoAnswer("the database does not answer")
        self._parameters = parameters
        connection = _Connection.connect(**parameters, autocommit=True)
        connection.check_wait = lambda seconds: self._check_wait(seconds, connection.autocommit)  # type: ignore[method-assign]
        # A pooler makes up the process id that it greets a client with.
        self.pooled = connection.execute("SELECT pg_backend_pid()").fetchone() != (
            connection.info.backend_pid,
        )
        if self.pooled:
            connection.prepare_threshold = None  # the next transaction may reach another server process
        else:
            # A prepared statement keeps its plan, and one made while a table was small would scan all of it.
            # Plans that can only scan then look costly enough to compile, which takes longer than they do.
            connection.execute("SET enable_seqscan = off; SET jit = off")
        return connection

    def _check_wait(self, seconds: float, reading: bool) -> None:
        if self._patient or seconds < QUIET_SECONDS:
            return
        if seconds > (READ_SECONDS if reading else WRITE_SECONDS) or self._is_frozen():
            raise NoAnswer("the database does not answer")

    def _is_frozen(self) -> bool:
        with self._probing:  # one thread asks, for all that wait
            if not self._was_just_probed():
                self._frozen = False
                with suppress(psycopg.Error):  # a refusal is an answer too
                    try:
                        with _Connection.connect(**self._parameters, autocommit=True) as probe:
                            probe.execute("SELECT 1")
                    except (NoAnswer, psycopg.errors.ConnectionTimeout):
                        self._frozen = True
                self._probed_at = time.monotonic()
            return self._frozen

    def _was_just_probed(self) -> bool:
        return time.monotonic() - self._probed_at < QUIET_SECONDS


def _tables(connection: Connection) -> list[str]:
    """Ours, quoted, in a schema that may also hold others. Writers lock `users` first, so it comes first."""
    found = metadata.tables.keys() & set(inspect(connection).get_table_names())
    return [f'"{name}"' for name in sorted(found, key=lambda name: name != "users")]

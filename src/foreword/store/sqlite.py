"""SQLite: one writer at a time, within the room that the disk has, and with no deleted text left behind."""

import logging
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Dialect, LargeBinary, Select, cast, event, func, or_, select
from sqlalchemy.dialects.sqlite import DATETIME
from sqlalchemy.engine import ExceptionContext
from sqlmodel.sql.sqltypes import UTCDateTime

from foreword.errors import DiskFull, StoreUnavailable
from foreword.store import scrubber
from foreword.store.database import UPGRADED, Database
from foreword.store.disk import require_room, spare_bytes
from foreword.store.fair_lock import FairLock
from foreword.store.migrations import latest_revision
from foreword.store.tables import metadata

WAIT_SECONDS = 60  # for a turn to write
PAGE_BYTES = 4096
LOG_BYTES = 8 << 20  # a longer log is copied into the database
LOOK_SECONDS = 0.1  # between looks at the log's length and the disk's room
SCRUB_SHARE = 0.1  # of the time, at most, do writers wait for scrubs
BLOCKED_SECONDS = 0.25  # at least, before a scrub that a reader held up is tried again
FENCE = "needs_foreword_revision_"
WRITES = ("INSERT", "UPDATE", "DELETE")
log = logging.getLogger(__name__)


class SQLite(Database):
    def __init__(self, file: Path) -> None:
        self.file = file.resolve()
        url = URL.create("sqlite", database=str(self.file))
        super().__init__(
            url, max_overflow=-1, connect_args={"isolation_level": None, "timeout": WAIT_SECONDS}
        )
        event.listen(self.pool, "connect", _configure)
        self.pool.dialect.colspecs = {**self.pool.dialect.colspecs, UTCDateTime: _Moment}
        self._writing = FairLock()  # threads queue here, since SQLite's own wait is a slow poll
        self._scrubbing = threading.Lock()  # taken before `_writing`
        self._scrubber: subprocess.Popen[bytes] | None = None
        self._has_written = False
        self._max_pages = scrubber.MAX_PAGES
        self._look_at = self._rested_at = 0.0

    @contextmanager
    def upgrading(self) -> Iterator[Connection]:
        # A table that is rebuilt is in the log twice: as its new copy, and as the zeros over its old one.
        require_room(self.file.parent, 2 * _size(self.file), "upgrading the store")
        with self.write() as connection:
            yield connection
        with suppress(StoreUnavailable):  # the workers go on with it
            self.scrub()

    def unfence(self, connection: Connection) -> None:
        fences = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'fence_*'"
        for name in connection.exec_driver_sql(fences).scalars().all():
            connection.exec_driver_sql(f'DROP TRIGGER "{name}"')

    def fence(self, connection: Connection) -> None:
        """The triggers never run. But a write cannot be compiled without the function that they name."""
        for table in metadata.tables:
            for write in WRITES:
                connection.exec_driver_sql(
                    f'CREATE TRIGGER "fence_{table}_{write.lower()}" AFTER {write} ON "{table}" WHEN 0 '
                    f"BEGIN SELECT {FENCE}{latest_revision()}(); END"
                )

    def check(self) -> str:
        with self.read() as connection:
            whole = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"
            whole = whole and not any(connection.scalar(each) for each in _zeroed_text())
        if not whole:
            raise self._damage()
        return f"{_size(self.file) / 1e6:,.1f} MB, undamaged"

    def needs_scrub(self) -> bool:
        return bool(scrubber.sweep_from(self.file))

    def scrub(self) -> timedelta | None:
        with self._scrubbing:
            if not (self._log_bytes() or self.needs_scrub()):
                return None
            if time.monotonic() >= self._rested_at and self._scrub("TRUNCATE") == scrubber.CLEAN:
                return None
            return timedelta(seconds=max(self._rested_at - time.monotonic(), 0))

    def close(self) -> None:
        with self._scrubbing:
            if self._has_written and self._log_bytes():  # or SQLite's last checkpoint would call for a sweep
                with suppress(StoreUnavailable):
                    self._scrub("TRUNCATE")
            self._has_written = False
            self._stop_scrubber()
        super().close()

    @contextmanager
    def _begin(self, durable: bool) -> Iterator[Connection]:
        with self._turn(), self.pool.begin() as connection:
            self._has_written = True
            if time.monotonic() >= self._look_at:
                self._look_at_disk()
            wanted = {"synchronous": "FULL" if durable else "NORMAL", "max_page_count": self._max_pages}
            for pragma, value in wanted.items():
                if connection.info.get(pragma) != value:
                    connection.exec_driver_sql(f"PRAGMA {pragma}={value}").close()
                    connection.info[pragma] = value
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=WAIT_SECONDS):
            raise StoreUnavailable("the database is busy with another write: try again")
        try:
            yield
        finally:
            self._writing.release()

    def _look_at_disk(self) -> None:
        """Near a full disk the database may not grow, which leaves a write free to delete or to reuse."""
        self._look_at = time.monotonic() + LOOK_SECONDS
        room = _size(self.file) + max(spare_bytes(self.file.parent), 0)
        self._max_pages = min(max(room // PAGE_BYTES, 1), scrubber.MAX_PAGES)
        due = self._log_bytes() > LOG_BYTES and time.monotonic() >= self._rested_at
        if due and self._scrubbing.acquire(blocking=False):
            threading.Thread(target=self._shorten_log, daemon=True).start()

    def _shorten_log(self) -> None:
        try:
            self._scrub("RESTART")  # the file keeps its length, since a commit is slower where it grows
        except StoreUnavailable as error:
            self._rested_at = time.monotonic() + 1
            log.warning("%s", error)
        finally:
            self._scrubbing.release()

    def _scrub(self, mode: str) -> str:
        if (outcome := self._ask_scrubber(mode)) == scrubber.READY:
            try:
                with self._turn():
                    started = time.monotonic()
                    outcome = self._ask_scrubber("go on")
            except StoreUnavailable:
                self._stop_scrubber()
                raise
            rest = (time.monotonic() - started) / SCRUB_SHARE
            self._rested_at = started + max(rest, BLOCKED_SECONDS * (outcome == scrubber.BLOCKED))
        if outcome in (scrubber.CLEAN, scrubber.MORE, scrubber.BLOCKED):
            return outcome
        require_room(self.file.parent, 0, "emptying SQLite's log")
        raise StoreUnavailable(f"SQLite's log cannot be emptied: {outcome}")

    def _ask_scrubber(self, line: str) -> str:
        try:
            if self._scrubber is None:
                command = [sys.executable, "-I", "-S", scrubber.__file__, str(self.file)]
                pipe = subprocess.PIPE
                self._scrubber = subprocess.Popen(
                    command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
                )
            assert self._scrubber.stdin and self._scrubber.stdout
            self._scrubber.stdin.write(f"{line}\n".encode())
            answer = self._scrubber.stdout.read(4096).decode().strip()
        except OSError:
            answer = ""
        if not answer:
            self._stop_scrubber()
        return answer or "the process that does it has stopped"

    def _stop_scrubber(self) -> None:
        if self._scrubber:
            with self._scrubber:  # closes its pipes, and waits for it
                self._scrubber.kill()
            self._scrubber = None

    def _log_bytes(self) -> int:
        return _size(self.file.with_name(f"{self.file.name}-wal"))

    def _explain(self, context: ExceptionContext) -> None:
        error = context.original_exception
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise self._damage()
        failed_file = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        if code == sqlite3.SQLITE_FULL or (failed_file and spare_bytes(self.file.parent) < 0):
            raise DiskFull("the disk of the data folder is full: writes go on once there is room")
        if str(error).startswith(f"no such function: {FENCE}"):
            raise StoreUnavailable(UPGRADED)

    def _damage(self) -> StoreUnavailable:
        self.damaged = True
        return StoreUnavailable(f"{self.file.name} is damaged: restore a backup into a new folder")


@lru_cache(maxsize=4096)
def _read_moment(stored: str | None) -> datetime | None:
    return datetime.fromisoformat(f"{stored}Z") if stored else None


class _Moment(UTCDateTime):
    """Stored as SQLModel stores it. Its own reading of a memory's six times costs more than all the rest."""

    impl = DATETIME
    cache_ok = True

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], datetime | None]:
        return _read_moment


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.create_function(f"{FENCE}{latest_revision()}", 0, lambda: None)
    for pragma in (
        "journal_mode=WAL",
        "wal_autocheckpoint=0",  # the scrubber does them
        f"journal_size_limit={LOG_BYTES}",
        "foreign_keys=ON",
        "secure_delete=ON",
        "cache_size=-8000",
    ):
        connection.execute(f"PRAGMA {pragma}")


def _zeroed_text() -> Iterator[Select[int]]:
    """SQLite's own check misses a zeroed page at the end of a long row. No stored text has a run of NULs."""
    for table in metadata.sorted_tables:
        texts = [column for column in table.c if str(column.type) == "VARCHAR"]
        zeroed = (func.instr(cast(column, LargeBinary), bytes(16)) > 0 for column in texts)
        yield select(func.count()).select_from(table).where(or_(*zeroed))


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0

"""One attempt at a row of work: its lease, its retry or failure, and its figures."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Self

from sqlalchemy import Connection, bindparam

from foreword.engine import Engine
from foreword.errors import ForewordError, IndexUnavailable, ModelFailed, ModelUnavailable
from foreword.logs import describe, job_id
from foreword.queue.outcome import Item, Outcome
from foreword.store.database import QUEUED, UNREACHABLE
from foreword.store.payloads import Payload, read_payload
from foreword.store.rows import WorkRow
from foreword.store.sql import fetch_one
from foreword.store.tables import work
from foreword.store.tallies import tally

MAX_ATTEMPTS = 6
MAX_LOST_ATTEMPTS = 12  # work that keeps killing its worker
MAX_DELAY_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 600
DURATION_BUCKETS = (0.01, 0.05, 0.25, 1.0, 5.0, 20.0, 60.0, float("inf"))

Handler = Callable[[Engine, Item[Any]], Outcome]
log = logging.getLogger(__name__)

# While work is leased, `due_at` is when the lease runs out, so lost work simply falls due again.
_CLAIM = (
    work.update()
    .where(work.c.id == bindparam("work"), ~work.c.failed, work.c.due_at <= bindparam("now"))
    .values(attempts=work.c.attempts + 1)
    .returning(work)
)
_HELD = (work.c.id == bindparam("work")) & (work.c.lease == bindparam("token"))
_CHANGE = work.update().where(_HELD)
_FINISH = work.delete().where(_HELD, work.c.requests == bindparam("seen"))


def attempt(engine: Engine, work_id: int, handler: Handler) -> None:
    """Run the work if it is due and nobody holds it. A repeated delivery does nothing."""
    now = engine.clock()
    lease = {"lease": secrets.token_hex(8), "due_at": now + timedelta(seconds=engine.settings.lease_seconds)}
    with engine.db.write(durable=False) as connection:
        row = fetch_one(connection, WorkRow, _CLAIM, {"work": work_id, "now": now, "sent_at": None, **lease})
    if row is None:
        return
    with _Lease(engine, row) as held:
        if row.attempts > MAX_LOST_ATTEMPTS:
            raise ForewordError("its worker was lost on every attempt")
        payload = read_payload(row.kind, row.payload)
        held.succeed(payload, handler(engine, Item(row.tenant, row.owner, row.lane, payload)))


class _Lease:
    """Renews itself while the work runs, and turns an error into a retry or a failure."""

    def __init__(self, engine: Engine, row: WorkRow) -> None:
        self._engine = engine
        self._row = row
        self._held = {"work": row.id, "token": row.lease}
        self._started = time.perf_counter()
        self._over = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._renew, daemon=True).start()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        self._over.set()
        if not isinstance(error, Exception):
            return False
        self._retry_or_fail(error)
        return True

    def succeed(self, payload: Payload, outcome: Outcome) -> None:
        row, now = self._row, self._engine.clock()
        with self._engine.db.write(durable=False) as connection:
            done = (
                outcome.more is None
                and connection.execute(_FINISH, self._held | {"seen": row.requests}).rowcount
            )
            if not done:
                following = outcome.more or payload.restarted()  # it was asked for again while it ran
                again = {
                    **following.columns(),
                    "attempts": 0,
                    "due_at": now + outcome.wait,
                    "lease": None,
                    "error": None,
                }
                connection.execute(_CHANGE, self._held | again)
                connection.info[QUEUED].append((row.id, row.job, row.lane))
            counts = {
                ("job_items", f"{row.job},{item}"): float(n) for item, n in outcome.handled.items() if n
            }
            self._count(connection, "success", counts | {("job_last_success", row.job): now.timestamp()})

    def _retry_or_fail(self, error: Exception) -> None:
        row = self._row
        cause = describe(error)
        outage = isinstance(
            error, (IndexUnavailable, ModelUnavailable, *UNREACHABLE)
        )  # not this work's fault
        permanent = isinstance(error, ModelFailed) and error.permanent
        failed = permanent or (row.attempts >= MAX_ATTEMPTS and not outage)
        delay = min(self._engine.settings.retry_seconds * 2 ** (row.attempts - 1), MAX_DELAY_SECONDS)
        if isinstance(error, ModelFailed):
            delay = max(delay, min(error.retry_after, MAX_RETRY_AFTER_SECONDS))
        unexpected = None if outage or isinstance(error, ForewordError) else error
        log.warning(
            "%s %s: %s", row.job, "failed" if failed else "will be retried", cause, exc_info=unexpected
        )
        change = {"failed": failed, "error": cause, "lease": None}
        change["attempts"] = min(row.attempts, MAX_ATTEMPTS - 1) if outage else row.attempts
        change["due_at"] = self._engine.clock() + timedelta(seconds=0 if failed else delay)
        with self._engine.db.write(durable=False) as connection:
            connection.execute(_CHANGE, self._held | change)
            self._count(connection, "failed" if failed else "retry", {})

    def _count(self, connection: Connection, outcome: str, counts: dict[tuple[str, str], float]) -> None:
        job, seconds = self._row.job, time.perf_counter() - self._started
        log.debug("%s: %s in %.3f s", job, outcome, seconds)
        bucket = next(bound for bound in DURATION_BUCKETS if seconds <= bound)
        counts["job_runs", f"{job},{outcome}"] = counts["job_duration", f"{job},{bucket}"] = 1
        tally(connection, self._row.tenant, counts | {("job_seconds", job): seconds})

    def _renew(self) -> None:
        job_id.set(self._row.id)
        seconds = self._engine.settings.lease_seconds
        while not self._over.wait(seconds / 3):
            try:
                with self._engine.db.write(durable=False) as connection:
                    until = self._engine.clock() + timedelta(seconds=seconds)
                    connection.execute(_CHANGE, self._held | {"due_at": until})
            except UNREACHABLE:
                log.warning("a lease could not be renewed")

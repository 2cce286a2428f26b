"""Running the same tasks and schedule inside one process, on threads that a commit wakes."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

from sqlalchemy import bindparam, select
from sqlalchemy.exc import OperationalError

from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.schedules import SWEEP_SECONDS
from foreword.store.sql import Row
from foreword.store.tables import work
from foreword.store.work import Lane
from foreword.workers.dispatch import Dispatcher
from foreword.workers.tasks import TASKS
from foreword.workers.ticks import fire_due

THREADS: dict[Lane, int] = {"index": 1, "model": 2, "bulk": 2, "backfill": 1, "nightly": 1}
STOP_SECONDS = 5
log = logging.getLogger(__name__)

_NEXT = (
    select(work.c.id, work.c.job, work.c.due_at)
    .where(work.c.lane == bindparam("lane"), work.c.failed == False)  # noqa: E712 (SQLite indexes only this form)
    .order_by(work.c.due_at, work.c.id)
    .limit(1)
)


class EmbeddedWorkers:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stopping = threading.Event()
        self._wakes = [(lane, threading.Event()) for lane, count in THREADS.items() for _ in range(count)]
        self._threads = [threading.Thread(target=self._work, args=pair, daemon=True) for pair in self._wakes]
        for chore in (partial(fire_due, engine), engine.index.optimize):
            self._threads.append(threading.Thread(target=self._repeat, args=[chore], daemon=True))

    def __enter__(self) -> Self:
        with self._engine.db.write() as connection:  # this process holds the folder, so no lease is alive
            held = work.update().where(work.c.lease.is_not(None))
            connection.execute(held.values(lease=None, due_at=self._engine.clock()))
        self._engine.db.on_queued = self._wake
        fire_due(self._engine)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Let running work end, briefly. What does not is still in SQL for the next start."""
        self._stopping.set()
        for _lane, wake in self._wakes:
            wake.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _wake(self, queued: Sequence[tuple[int, str, str]]) -> None:
        lanes = {lane for _, _, lane in queued}
        for lane, wake in self._wakes:
            if lane in lanes:
                wake.set()

    def _next(self, lane: Lane) -> Row | None:
        with self._engine.db.read() as connection:
            return connection.execute(_NEXT, {"lane": lane}).first()

    def _is_due(self, row: Row | None) -> bool:
        return row is not None and row.due_at <= self._engine.clock()

    def _work(self, lane: Lane, wake: threading.Event) -> None:
        while not self._stopping.is_set():
            wake.clear()
            try:
                row = self._next(lane)
                if lane == "backfill" and row and self._is_due(self._next("bulk")):
                    wake.wait(0.2)  # making an import searchable comes first
                elif row and self._is_due(row):
                    TASKS[row.job].apply([row.id, self._engine], throw=True)
                else:
                    until_due = (row.due_at - self._engine.clock()).total_seconds() if row else SWEEP_SECONDS
                    wake.wait(min(until_due, SWEEP_SECONDS))
            except OperationalError:
                log.exception("the %s lane cannot reach its store", lane)
                self._stopping.wait(SWEEP_SECONDS)

    def _repeat(self, chore: Callable[[], None]) -> None:
        while not self._stopping.wait(SWEEP_SECONDS):
            try:
                chore()
            except (OperationalError, IndexUnavailable, OSError):
                log.exception("a periodic chore failed, and will run again")


def run_workers(engine: Engine) -> None:
    """Have the engine's work done until it closes: on threads here, or by the fleet."""
    engine.enter_context(Dispatcher(engine) if engine.settings.fleet else EmbeddedWorkers(engine))

"""Running the jobs and the schedule inside one process, on threads that a commit wakes."""

import threading
import time
from datetime import datetime
from functools import partial
from typing import Self

from sqlalchemy import bindparam, select

from foreword.engine import Engine
from foreword.jobs.audit import audit
from foreword.schedules import SWEEP_SECONDS
from foreword.store.payloads import ScrubDatabase
from foreword.store.rows import Lane
from foreword.store.tables import work
from foreword.store.work import EVERY_TENANT, NOT_FAILED, enqueue
from foreword.workers.chores import Chores
from foreword.workers.lanes import serve
from foreword.workers.ticks import fire_due, pull_back

THREADS: dict[Lane, int] = {"index": 1, "model": 2, "bulk": 2, "backfill": 1, "nightly": 1}
# A read usually follows a write at once, and takes twice as long if it shares the interpreter with a job.
GIVE_WAY_SECONDS = 0.02
GATHER_SECONDS = 0.05  # between turns, unless one leaves work behind
CHECK_SECONDS = 24 * 3600  # between searches of the whole database for damage


_NEXT_DUE = (
    select(work.c.due_at).where(work.c.lane == bindparam("lane"), NOT_FAILED).order_by(work.c.due_at).limit(1)
)


class EmbeddedWorkers(Chores):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._wakes = [(lane, threading.Event()) for lane, count in THREADS.items() for _ in range(count)]
        for lane, wake in self._wakes:
            self._add_thread(self._work, lane, wake)
        self._add_thread(self._repeat, "schedule", partial(fire_due, engine))
        self._add_thread(self._repeat, "check for damage", engine.db.check, CHECK_SECONDS)
        self._add_thread(self._repeat, "optimizer", engine.index.optimize)

    def __enter__(self) -> Self:
        with self._engine.db.write() as connection:  # this process holds the folder, so no lease is alive
            held = work.update().where(work.c.lease.is_not(None))
            connection.execute(held.values(lease=None, due_at=self._engine.clock()))
            if self._engine.db.needs_scrub():
                enqueue(
                    connection, ScrubDatabase(), "nightly", self._engine.clock(), tenant=EVERY_TENANT, once=""
                )
        self._engine.db.on_queued = self._wake
        pull_back(self._engine)
        fire_due(self._engine)
        audit(self._engine)
        return super().__enter__()

    def _interrupt(self) -> None:
        for _lane, wake in self._wakes:
            wake.set()

    def _wake(self, lanes: list[Lane]) -> None:
        for lane, wake in self._wakes:
            if lane in lanes:
                wake.set()

    def _seconds_until_due(self, lane: Lane) -> float:
        with self._engine.db.read() as connection:
            due_at: datetime | None = connection.scalar(_NEXT_DUE, {"lane": lane})
        return (due_at - self._engine.clock()).total_seconds() if due_at else SWEEP_SECONDS

    def _work(self, lane: Lane, wake: threading.Event) -> None:
        while not self._stopping.is_set():
            wake.clear()
            try:
                rested_at = time.monotonic() + GATHER_SECONDS
                if not serve(lane, self._engine):
                    wake.wait(min(self._seconds_until_due(lane), SWEEP_SECONDS))
                    self._stopping.wait(max(rested_at - time.monotonic(), GIVE_WAY_SECONDS))
            except Exception as error:  # noqa: BLE001 (the thread must outlast it)
                self._log_failure(f"{lane} lane", error)
                self._stopping.wait(self._period)


def run_workers(engine: Engine) -> None:
    """Have the engine's work done until it closes: on threads here, or by the fleet."""
    if engine.settings.fleet:
        from foreword.workers.dispatch import Dispatcher  # Celery is slow to import

        engine.enter_context(Dispatcher(engine))
    else:
        engine.enter_context(EmbeddedWorkers(engine))

"""Threads that serve until they are told to stop, and outlast any error."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.jobs.audit import audit
from foreword.logs import describe
from foreword.schedules import SWEEP_SECONDS
from foreword.store.database import UNREACHABLE
from foreword.workers.ticks import pull_back

STOP_SECONDS = 5
log = logging.getLogger(__name__)


class Chores:
    """Its threads run inside `with`."""

    _outages: tuple[type[Exception], ...] = (*UNREACHABLE, IndexUnavailable, OSError)

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._period = min(SWEEP_SECONDS, engine.settings.lease_seconds / 3)
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._add_thread(self._repeat, "audit", partial(audit, engine))
        self._add_thread(self._repeat, "clock check", partial(pull_back, engine))

    def __enter__(self) -> Self:
        self._engine.note_space(seen_at=self._engine.clock())
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Let running work end, briefly. What does not is still in SQL."""
        self._stopping.set()
        self._interrupt()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _interrupt(self) -> None:
        """Wake the threads that wait for something other than `_stopping`."""

    def _add_thread(self, run: Callable[..., None], *arguments: object) -> None:
        self._threads.append(threading.Thread(target=run, args=arguments, daemon=True))

    def _repeat(self, name: str, chore: Callable[[], object], seconds: float | None = None) -> None:
        """After one period, and then every period, or else every `seconds`."""
        wait = self._period
        while not self._stopping.wait(wait):
            wait = seconds or self._period
            try:
                chore()
            except Exception as error:  # noqa: BLE001 (the thread must outlast it)
                self._log_failure(name, error)

    def _log_failure(self, name: str, error: Exception) -> None:
        if isinstance(error, self._outages):
            log.warning("the %s will run again: %s", name, describe(error))
        else:
            log.error("the %s failed, and will run again", name, exc_info=error)

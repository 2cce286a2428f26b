"""Threads that serve until they are told to stop, and outlast an outage."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from kombu.exceptions import OperationalError as BrokerUnreachable
from redis import RedisError

from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.logs import describe
from foreword.schedules import SWEEP_SECONDS
from foreword.store.database import UNREACHABLE

OUTAGES = (*UNREACHABLE, BrokerUnreachable, RedisError, IndexUnavailable, OSError)
STOP_SECONDS = 5
log = logging.getLogger(__name__)


class Chores:
    """Its threads run inside `with`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._period = min(SWEEP_SECONDS, engine.settings.lease_seconds / 3)
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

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

    def _repeat(self, name: str, chore: Callable[[], None]) -> None:
        while not self._stopping.wait(self._period):
            try:
                chore()
            except OUTAGES as error:
                log.warning("the %s will run again: %s", name, describe(error))

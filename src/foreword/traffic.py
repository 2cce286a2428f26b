"""Lets long work give way to other tenants' requests, since a process's threads share one interpreter."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

PAUSE_SECONDS = 0.05  # at most, and the work then goes on for as long, so it keeps half of its speed


class Traffic:
    def __init__(self) -> None:
        self._serving = Counter[str]()
        self._changed = threading.Condition()
        self._thread = threading.local()

    @contextmanager
    def serving(self, tenant: str) -> Iterator[None]:
        with self._changed:
            self._serving[tenant] += 1
        try:
            yield
        finally:
            with self._changed:
                self._serving -= Counter([tenant])
                self._changed.notify_all()

    def give_way(self, tenant: str) -> None:
        """Call it between the steps of long work for this tenant, and never with a lock held."""
        if not self._serving or (started := time.monotonic()) < getattr(self._thread, "works_until", 0):
            return
        with self._changed:
            self._changed.wait_for(lambda: self._serving.keys() <= {tenant}, PAUSE_SECONDS)
        self._thread.works_until = 2 * time.monotonic() - started

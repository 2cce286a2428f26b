"""A lock that threads get in the order in which they asked, which Python's own does not promise."""

import threading
from collections import deque


class FairLock:
    def __init__(self) -> None:
        self._changing = threading.Lock()
        self._line = deque[threading.Event]()  # the first one holds the lock

    def acquire(self, timeout: float) -> bool:
        turn = threading.Event()
        with self._changing:
            self._line.append(turn)
            if self._line[0] is turn:
                return True
        has_come = False
        try:
            has_come = turn.wait(timeout)
        finally:
            if not has_come:
                self._leave(turn)
        return has_come

    def release(self) -> None:
        self._leave(self._line[0])

    def _leave(self, turn: threading.Event) -> None:
        with self._changing:
            self._line.remove(turn)
            if self._line:
                self._line[0].set()

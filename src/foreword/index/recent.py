"""What a process keeps at hand because it was just used."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from cachetools import LRUCache

V = TypeVar("V")


class Recent(Generic[V]):
    """Values whose sizes add up to `most` at most. Safe to share between threads."""

    def __init__(self, most: int, size: Callable[[V], int]) -> None:
        self._kept = LRUCache[Hashable, V](most, size)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            return self._kept.get(key)

    def keep(self, key: Hashable, value: V) -> None:
        with self._lock, suppress(ValueError):  # it is larger than the whole
            self._kept[key] = value

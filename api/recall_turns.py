"""Searches and contexts wait their turn outside the threads that writes need."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from anyio import CapacityLimiter, to_thread
from fastapi import Response

from foreword.settings import Settings

# Threads share one interpreter. More at once would finish no sooner, and slow whoever holds the write lock.
AT_ONCE = 3  # for each tenant


class RecallTurns:
    def __init__(self, settings: Settings) -> None:
        self._waits_for_others = settings.fleet or settings.reranker == "claude"  # rather than computing
        self._limiters = defaultdict[str, CapacityLimiter](partial(CapacityLimiter, AT_ONCE))

    async def take(self, tenant: str, answer: Callable[[], Response]) -> Response:
        return await to_thread.run_sync(
            answer, limiter=None if self._waits_for_others else self._limiters[tenant]
        )

"""Telling a fleet's workers which lanes have work. Every process also sweeps, in case a call was lost."""

import queue
import time
from contextlib import suppress

from kombu.exceptions import OperationalError as BrokerUnreachable
from redis import RedisError

from foreword.engine import Engine
from foreword.queue.turns import is_due
from foreword.store.rows import Lane
from foreword.store.work import LANES
from foreword.workers.application import PRIORITIES, make_app
from foreword.workers.chores import Chores

# A quiet lane is woken at once, and a busy one this often, so that its work gathers into batches.
GATHER_SECONDS = 0.2
# A worker looks in SQL for what to do, so more calls than this in a queue would speed nothing up.
MAX_CALLS = 2


class Dispatcher(Chores):
    """Publishes from a thread of its own, so that no request waits for Redis."""

    _outages = (*Chores._outages, BrokerUnreachable, RedisError)

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._celery = make_app(engine.settings.redis_url)
        self._queued: queue.SimpleQueue[list[Lane]] = queue.SimpleQueue()
        engine.db.on_queued = self._queued.put
        self._add_thread(self._publish)
        self._add_thread(self._repeat, "sweep", self._sweep)
        self._add_thread(self._repeat, "heartbeat", lambda: engine.note_space(seen_at=engine.clock()))

    def _interrupt(self) -> None:
        self._queued.put([])

    def _publish(self) -> None:
        wanted, rested_at = set[Lane](), dict.fromkeys(LANES, 0.0)
        while not self._stopping.is_set():
            wait = max(min(rested_at[lane] for lane in wanted) - time.monotonic(), 0) if wanted else None
            with suppress(queue.Empty):
                wanted.update(self._queued.get(timeout=wait))
                while True:
                    wanted.update(self._queued.get_nowait())
            now = time.monotonic()
            ready = [lane for lane in LANES if lane in wanted and rested_at[lane] <= now]
            wanted.difference_update(ready)
            rested_at |= dict.fromkeys(ready, now + GATHER_SECONDS)
            try:
                for lane in ready:
                    self._call(lane)
            except Exception as error:  # noqa: BLE001 (the thread must outlast it)
                self._log_failure("publisher", error)  # the sweep calls again

    def _call(self, lane: Lane) -> None:
        with self._celery.producer_or_acquire() as producer:
            channel = producer.connection.ensure_connection(max_retries=0).default_channel
            if channel.queue_declare(lane).message_count < MAX_CALLS:
                self._celery.send_task(
                    "lane.serve", [lane], queue=lane, priority=PRIORITIES[lane], producer=producer
                )

    def _sweep(self) -> None:
        with self._engine.db.read() as connection:
            self._queued.put([lane for lane in LANES if is_due(connection, lane, self._engine.clock())])

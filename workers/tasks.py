"""The task that serves a lane, and the one that keeps the schedule."""

import logging
import time

from foreword.engine import Engine
from foreword.jobs.handlers import handle
from foreword.queue.lease import take_turn
from foreword.store.database import UNREACHABLE
from foreword.store.rows import Lane
from foreword.workers.application import GATHER_SECONDS, app
from foreword.workers.lifecycle import worker_engine
from foreword.workers.ticks import fire_due

log = logging.getLogger(__name__)


# Not lazy, or the embedded threads would race to bind it.
@app.task(name="lane.serve", lazy=False)  # type: ignore[untyped-decorator]
def serve(lane: Lane, engine: Engine | None = None) -> bool:
    """Take turns for a moment, then let other lanes in. Gives whether work was left.

    Embedded mode passes its own engine.
    """
    until = time.monotonic() + GATHER_SECONDS
    try:
        serving = engine or worker_engine()
        while (more := take_turn(serving, lane, handle)) and time.monotonic() < until:
            pass
        if lane == "bulk" and not more and not engine:
            serving.db.on_queued(["backfill"])  # which gives way to it
    except UNREACHABLE:
        if engine:
            raise
        log.warning("the database is out of reach, so the work waits for the sweep")
        return False
    return more


@app.task(name="schedule.fire")  # type: ignore[untyped-decorator]
def fire() -> None:
    fire_due(worker_engine())

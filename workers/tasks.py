"""The task that serves a lane, and the one that keeps the schedule."""

import logging

from foreword.store.database import UNREACHABLE
from foreword.store.rows import Lane
from foreword.workers import lanes
from foreword.workers.application import app
from foreword.workers.lifecycle import worker_engine
from foreword.workers.ticks import fire_due

log = logging.getLogger(__name__)


@app.task(name="lane.serve")  # type: ignore[untyped-decorator]
def serve(lane: Lane) -> None:
    try:
        engine = worker_engine()
        if not lanes.serve(lane, engine) and lane == "bulk":
            engine.db.on_queued(["backfill"])  # which gives way to it
    except UNREACHABLE:
        log.warning("the database is out of reach, so the work waits for the sweep")


@app.task(name="schedule.fire")  # type: ignore[untyped-decorator]
def fire() -> None:
    fire_due(worker_engine())

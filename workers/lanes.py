"""Serving a lane, which is the same on an embedded thread and in a fleet's task."""

import time

from foreword.engine import Engine
from foreword.jobs.handlers import handle
from foreword.queue.lease import take_turn
from foreword.store.rows import Lane

SERVE_SECONDS = 0.2


def serve(lane: Lane, engine: Engine) -> bool:
    """Take turns for a moment, then let other lanes in. Gives whether work was left."""
    until = time.monotonic() + SERVE_SECONDS
    while (more := take_turn(engine, lane, handle)) and time.monotonic() < until:
        pass
    return more

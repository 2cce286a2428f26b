"""The Celery app. The broker only names lanes; SQL says what is due, who holds it, and when to retry."""

import os

from celery import Celery

from foreword.schedules import CATCH_UP_SECONDS, SCHEDULE
from foreword.settings import verified
from foreword.store.rows import Lane
from foreword.store.work import LANES

# A worker that serves several lanes takes the lowest number first, and alternates between equals.
PRIORITIES: dict[Lane, int] = {"index": 0, "model": 0, "bulk": 6, "nightly": 6, "backfill": 6}
# A quiet lane is woken at once, and a busy one this often, so that its work gathers into batches.
GATHER_SECONDS = 0.2
CONFIGURATION = {
    "broker_transport_options": {"socket_timeout": 5, "socket_connect_timeout": 5},
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "task_queues": {lane: {"exchange": lane, "routing_key": lane} for lane in LANES},
    "task_default_queue": "nightly",
    "task_ignore_result": True,
    "task_publish_retry": False,
    "worker_concurrency": 2,  # each process holds the model, and a container sees all of its host's cores
    "worker_prefetch_multiplier": 1,
    "worker_disable_prefetch": True,
    "worker_enable_remote_control": False,
    "worker_proc_alive_timeout": 120,  # a process loads the model before it takes work
    "timezone": "UTC",
    "beat_scheduler": "foreword.workers.ticks:Beat",
    "beat_schedule": {
        name: {"task": "schedule.fire", "schedule": when}
        for name, when in [*SCHEDULE.items(), ("catch-up", CATCH_UP_SECONDS)]
    },
}

app = Celery(
    "foreword", set_as_current=False, broker=verified(os.environ.get("FOREWORD_REDIS_URL") or "memory://")
)
app.conf.update(CONFIGURATION)

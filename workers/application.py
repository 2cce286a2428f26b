"""The Celery app. The broker only names lanes; SQL says what is due, who holds it, and when to retry."""

import os

from celery import Celery
from celery.schedules import crontab

from foreword.schedules import CATCH_UP_SECONDS, SCHEDULE
from foreword.settings import verified
from foreword.store.rows import Lane
from foreword.store.work import LANES

# A worker that serves several lanes takes the lowest number first, and alternates between equals.
PRIORITIES: dict[Lane, int] = {"index": 0, "model": 0, "bulk": 6, "nightly": 6, "backfill": 6}
_CRONTABS = {job: crontab(at.minute, "*" if at.hour is None else at.hour) for job, at in SCHEDULE.items()}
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
    "beat_scheduler": "foreword.workers.beat:Beat",
    "beat_schedule": {
        name: {"task": "schedule.fire", "schedule": when}
        for name, when in [*_CRONTABS.items(), ("catch-up", CATCH_UP_SECONDS)]
    },
}


def make_app(redis_url: str | None) -> Celery:
    made = Celery("foreword", set_as_current=False, broker=verified(redis_url or "memory://"))
    made.conf.update(CONFIGURATION)
    return made


app = make_app(os.environ.get("FOREWORD_REDIS_URL"))

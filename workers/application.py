"""The Celery app. The broker carries row ids only; SQL says what is due, who holds it, and when to retry."""

import os

from celery import Celery

from foreword.schedules import SCHEDULE, SWEEP_SECONDS
from foreword.store.work import LANES

SCHEDULE_QUEUE = "schedule"

app = Celery("foreword", set_as_current=False)
app.conf.update(
    broker_url=os.environ.get("FOREWORD_REDIS_URL") or "memory://",
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 5},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_queues={name: {"exchange": name, "routing_key": name} for name in (*LANES, SCHEDULE_QUEUE)},
    task_default_queue=SCHEDULE_QUEUE,
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    timezone="UTC",
    beat_schedule={
        **{f"fire-{job}": {"task": "schedule.fire", "schedule": when} for job, when in SCHEDULE.items()},
        "sweep": {"task": "schedule.sweep", "schedule": SWEEP_SECONDS, "options": {"expires": SWEEP_SECONDS}},
    },
)

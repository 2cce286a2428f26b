"""One thin task for each job, and the one that keeps the schedule."""

import logging
from typing import Any

from celery import Task

from foreword.engine import Engine
from foreword.jobs.handlers import handle
from foreword.logs import job_id
from foreword.queue.lease import attempt
from foreword.store.database import UNREACHABLE
from foreword.store.rows import Job
from foreword.store.work import JOBS
from foreword.workers.application import app
from foreword.workers.lifecycle import worker_engine
from foreword.workers.ticks import fire_due

log = logging.getLogger(__name__)


class JobTask(Task):  # type: ignore[misc]
    """Gives every job the same lease, retries and metrics. Embedded mode passes its own engine."""

    def __init__(self, job: Job) -> None:
        self.name = f"job.{job}"

    def run(self, work_id: int, engine: Engine | None = None) -> None:
        token = job_id.set(work_id)
        try:
            attempt(engine or worker_engine(), work_id, handle)
        except UNREACHABLE:
            if engine:
                raise
            log.warning("the database is out of reach, so the work waits for the sweep")
        finally:
            job_id.reset(token)


TASKS: dict[str, Any] = {job: app.register_task(JobTask(job)) for job in JOBS}


@app.task(name="schedule.fire")  # type: ignore[untyped-decorator]
def fire() -> None:
    fire_due(worker_engine())

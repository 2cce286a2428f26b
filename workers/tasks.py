"""One thin task for each job, and the one that keeps the schedule."""

import logging
from functools import partial
from typing import Any

from celery import Task

from foreword.engine import Engine
from foreword.facts.extraction import extract
from foreword.forget.purge import purge
from foreword.ingest.indexing import index_memories
from foreword.jobs import nightly
from foreword.jobs.reindex import reindex
from foreword.logs import job_id
from foreword.queue.lease import Handler, attempt
from foreword.store.database import UNREACHABLE
from foreword.store.rows import Job
from foreword.workers.application import app
from foreword.workers.lifecycle import worker_engine
from foreword.workers.ticks import fire_due

log = logging.getLogger(__name__)

HANDLERS: dict[Job, Handler] = {
    "index": index_memories,
    "extract": extract,
    "compress": partial(nightly.run, "compress"),
    "consolidate": partial(nightly.run, "consolidate"),
    "expire": partial(nightly.run, "expire"),
    "purge": purge,
    "reindex": reindex,
}


class JobTask(Task):  # type: ignore[misc]
    """Gives every job the same lease, retries and metrics. Embedded mode passes its own engine."""

    def __init__(self, job: Job) -> None:
        self.name = f"job.{job}"
        self.job = job

    def run(self, work_id: int, engine: Engine | None = None) -> None:
        token = job_id.set(work_id)
        try:
            attempt(engine or worker_engine(), work_id, HANDLERS[self.job])
        except UNREACHABLE:
            if engine:
                raise
            log.warning("the database is out of reach, so the work waits for the sweep")
        finally:
            job_id.reset(token)


TASKS: dict[str, Any] = {job: app.register_task(JobTask(job)) for job in HANDLERS}


@app.task(name="schedule.fire")  # type: ignore[untyped-decorator]
def fire() -> None:
    fire_due(worker_engine())

"""What each recent run of a nightly job has done, as counters in `tallies`.

A run's counters are named after its job, and labelled with the moment at which it started. A run for every
tenant is counted under each tenant apart. Work counts towards the latest run of its job that covers it.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, func, select

from foreword.store.tables import tallies
from foreword.store.tallies import Counts, tally
from foreword.store.work import EVERY_TENANT

KEPT = timedelta(days=7)
STARTED = "started"


def start_run(connection: Connection, job: str, tenant: str, now: datetime) -> None:
    connection.execute(tallies.delete().where(_of(job), tallies.c.labels < _stamp(now - KEPT)))
    tally(connection, {(tenant, _name(job), f"{_stamp(now)},{STARTED}"): 1})


def run_counts(connection: Connection, job: str, tenant: str, done: Mapping[str, float]) -> Counts:
    """What to tally, so that the tenant's latest run of the job has done this too."""
    if not any(done.values()):
        return {}
    latest = connection.scalar(select(func.max(tallies.c.labels)).where(_of(job), _seen_by(tenant)))
    stamp = latest and latest.split(",")[0]
    return {(tenant, _name(job), f"{stamp},{item}"): n for item, n in done.items() if n and stamp}


def recent_runs(connection: Connection, job: str, tenant: str) -> list[tuple[datetime, bool, dict[str, int]]]:
    """Newest first: when each started, whether it was for every tenant, and what it did for this one."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    started = {}
    counters = select(tallies.c.tenant, tallies.c.labels, tallies.c.value).where(_of(job), _seen_by(tenant))
    for whose, labels, value in connection.execute(counters):
        stamp, item = labels.split(",")
        if item == STARTED:
            started[stamp] = whose == EVERY_TENANT
        elif whose == tenant:
            counts[stamp][item] = int(value)
    return [(datetime.fromisoformat(s), started[s], counts[s]) for s in sorted(started, reverse=True)]


def _name(job: str) -> str:
    return f"run_of_{job}"


def _of(job: str) -> ColumnElement[bool]:
    return tallies.c.name == _name(job)


def _seen_by(tenant: str) -> ColumnElement[bool]:
    return tallies.c.tenant.in_([tenant, EVERY_TENANT])


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds")

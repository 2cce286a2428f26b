from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from sqlalchemy import select

from foreword.schedules import At
from foreword.store.tables import work
from foreword.workers.ticks import fire_due


@pytest.mark.parametrize(
    ("when", "now", "latest"),
    [
        (At(30), "03-01T00:29:59Z", "02-28T23:30Z"),
        (At(30), "03-01T00:30:00Z", "03-01T00:30Z"),
        (At(0, hour=3), "03-01T02:59:59Z", "02-28T03:00Z"),
        (At(0, hour=3), "03-01T08:30:01+05:30", "03-01T03:00Z"),
    ],
)
def test_a_time_has_come_from_its_first_second_in_utc(when, now, latest):
    assert when.latest(datetime.fromisoformat(f"2026-{now}")) == datetime.fromisoformat(f"2026-{latest}")


def test_nights_missed_while_stopped_are_made_up_once_at_the_next_start(start):
    first = start(schedule=True)
    first.say("Good night.")
    first.settle()
    assert first.get("status")["jobs"]["consolidate"]["last_success"] is None
    first.stop()
    for _ in range(2):
        later = start(schedule=True, ahead=timedelta(days=3))
        later.settle()
        runs = later.metric("foreword_job_runs_total", job="consolidate", outcome="success")
        assert runs == 2  # the run, and its one user's share
        later.stop()


def test_a_job_fires_once_however_many_ask_at_the_same_moment(start):
    service = start(workers=False)
    fire_due(service.engine)
    service.ahead += timedelta(days=1)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fire_due, [service.engine] * 8))
    with service.engine.db.read() as connection:
        queued = connection.execute(select(work.c.job, work.c.requests).order_by(work.c.job)).all()
    assert queued == [("compress", 0), ("consolidate", 0), ("expire", 0)]

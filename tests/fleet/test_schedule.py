from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import select

from foreword.store.tables import work
from foreword.workers.ticks import fire_due


def test_nights_missed_while_stopped_are_made_up_once_at_the_next_start(start):
    first = start()
    first.say("Good night.")
    first.settle()
    assert first.get("status")["jobs"]["consolidate"]["last_success"] is None
    first.stop()
    for _ in range(2):
        later = start(ahead=timedelta(days=3))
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

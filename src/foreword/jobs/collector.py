"""Metrics of the jobs and of model calls, read from SQL at each scrape, so all processes report the same."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, product
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy import case, func, select

from foreword.contracts.fields import Kind, Tier
from foreword.engine import Engine
from foreword.jobs.status import backlog
from foreword.queue.lease import DURATION_BUCKETS
from foreword.store.database import UNREACHABLE
from foreword.store.payloads import KINDS
from foreword.store.tables import memories, proposals, tallies, work
from foreword.store.tallies import LAST_SUCCESS
from foreword.store.work import JOBS

ITEMS = {
    "index": ("memories",),
    "extract": ("facts", "memories", "evidence", "replacements", "proposals", "rejections", "withdrawals"),
    "compress": ("turns", "characters_saved"),
    "consolidate": ("to_recent", "to_consolidated", "to_archived"),
    "expire": ("memories", "messages"),
    "purge": ("points",),
    "reindex": ("memories",),
}
# Counting the memories reads them all, so the next count waits this many times as long as the last took.
CENSUS_REST = 500
PURPOSES = ("extract", "compress", "rerank")
OUTCOMES = ("success", "retry", "failed")
WORK = [(payload.job, kind) for kind, payload in KINDS.items()]
_COUNTERS: list[tuple[str, str, list[str], list[tuple[str, ...]]]] = [
    ("job_runs", "Attempts at work.", ["job", "outcome"], [*product(JOBS, OUTCOMES)]),
    (
        "work_runs",
        "Attempts at each kind of work.",
        ["job", "kind", "outcome"],
        [(*each, outcome) for each in WORK for outcome in OUTCOMES],
    ),
    ("work_seconds", "Time spent on each kind of work.", ["job", "kind"], [*WORK]),
    ("job_items", "What jobs handled.", ["job", "item"], [(j, item) for j in JOBS for item in ITEMS[j]]),
    (
        "claude_calls",
        "Calls to the language model.",
        ["purpose", "outcome"],
        [*product(PURPOSES, ("success", "failure"))],
    ),
    (
        "claude_tokens",
        "Tokens of those calls.",
        ["purpose", "direction"],
        [*product(PURPOSES, ("in", "out"))],
    ),
    ("claude_dollars", "Cost of those calls.", ["purpose"], [*product(PURPOSES)]),
]


class StoreCollector(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._census: dict[tuple[str, str], int] = {}
        self._census_due = 0.0
        self._counting = threading.Lock()

    def collect(self) -> Iterator[Metric]:
        try:
            stored = [*self._jobs(), *self._work(), self._memories()]
        except UNREACHABLE:
            stored = []
        yield GaugeMetricFamily("foreword_database_up", "Whether SQL answered this scrape.", bool(stored))
        yield GaugeMetricFamily(
            "foreword_database_damaged", "Whether this process has met damage.", self._engine.db.damaged
        )
        yield from stored

    def _memories(self) -> Metric:
        with self._counting:
            if (started := time.monotonic()) >= self._census_due:
                groups = memories.c.tier, memories.c.kind
                counted = select(*groups, func.count()).where(memories.c.status == "current")
                with self._engine.db.read() as connection:
                    rows = connection.execute(counted.group_by(*groups)).all()
                self._census = {(tier, kind): count for tier, kind, count in rows}
                self._census_due = started + CENSUS_REST * (time.monotonic() - started)
        gauge = GaugeMetricFamily("foreword_memories", "Current memories.", labels=["tier", "kind"])
        for group in product(get_args(Tier), get_args(Kind)):
            gauge.add_metric(group, self._census.get(group, 0))
        return gauge

    def _work(self) -> Iterator[Metric]:
        waiting = select(work.c.kind, func.count(), func.min(work.c.created_at)).where(~work.c.failed)
        with self._engine.db.read() as connection:
            rows = connection.execute(waiting.group_by(work.c.kind)).all()
        now = self._engine.clock()
        counts = {kind: count for kind, count, _ in rows}
        ages = {kind: max((now - oldest).total_seconds(), 0) for kind, _, oldest in rows}
        for name, description, figures in (
            ("backlog", "Work of each kind, queued or running.", counts),
            ("backlog_age_seconds", "Age of the oldest such work.", ages),
        ):
            gauge = GaugeMetricFamily(f"foreword_work_{name}", description, labels=["job", "kind"])
            for job, kind in WORK:
                gauge.add_metric([job, kind], figures.get(kind, 0))
            yield gauge

    def _jobs(self) -> Iterator[Metric]:
        total = case(
            (tallies.c.name == LAST_SUCCESS, func.max(tallies.c.value)), else_=func.sum(tallies.c.value)
        )
        grouped = select(tallies.c.name, tallies.c.labels, total).group_by(tallies.c.name, tallies.c.labels)
        with self._engine.db.read() as connection:
            counts = defaultdict(
                float, {(name, labels): n for name, labels, n in connection.execute(grouped)}
            )
            jobs = backlog(connection, None, self._engine.clock())["jobs"]
            waiting = connection.execute(select(func.count()).select_from(proposals)).scalar_one()

        for name, description, labels, series in _COUNTERS:
            counter = CounterMetricFamily(f"foreword_{name}", description, labels=labels)
            for values in series:
                counter.add_metric(values, counts[name, ",".join(values)])
            yield counter

        durations = HistogramMetricFamily(
            "foreword_job_duration_seconds", "Time of an attempt.", labels=["job"]
        )
        for job in JOBS:
            runs = accumulate(counts["job_duration", f"{job},{bound}"] for bound in DURATION_BUCKETS)
            buckets = list(zip(map(floatToGoString, DURATION_BUCKETS), runs, strict=True))
            durations.add_metric([job], buckets, counts["job_seconds", job])
        yield durations

        for name, description, figures in (
            ("backlog", "Work queued or running.", [jobs[job]["pending"] for job in JOBS]),
            (
                "backlog_age_seconds",
                "Age of the oldest such work.",
                [jobs[job]["oldest_seconds"] for job in JOBS],
            ),
            ("failed", "Work given up on, and open to retry.", [jobs[job]["failed"] for job in JOBS]),
            (
                "last_success_timestamp_seconds",
                "0 if never.",
                [counts[LAST_SUCCESS, job] for job in JOBS],
            ),
        ):
            gauge = GaugeMetricFamily(f"foreword_job_{name}", description, labels=["job"])
            for job, figure in zip(JOBS, figures, strict=True):
                gauge.add_metric([job], figure)
            yield gauge
        yield GaugeMetricFamily("foreword_review_queue", "Proposals waiting for review.", waiting)

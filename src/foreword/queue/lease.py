"""One turn at a lane: a lease on some rows of work, their retries or failures, and their figures.

The rows of a turn share its two transactions, so the busier a lane is, the less each row costs.
"""

import logging
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, case, select

from foreword.engine import Engine
from foreword.errors import ForewordError, IndexUnavailable, ModelFailed, ModelUnavailable
from foreword.logs import describe, job_id
from foreword.queue.outcome import TURN_SECONDS, Item, Outcome, Result
from foreword.queue.turns import choose
from foreword.store.database import QUEUED, UNREACHABLE
from foreword.store.payloads import KINDS, read_payload
from foreword.store.rows import Lane, WorkRow
from foreword.store.runs import run_counts
from foreword.store.sql import among, fetch
from foreword.store.tables import work
from foreword.store.tallies import LAST_SUCCESS, tally
from foreword.store.work import EVERY_TENANT
from foreword.traces.spans import current, span

TURN_ROWS = 32
MAX_ATTEMPTS = 6
MAX_LOST_ATTEMPTS = 12  # work that keeps killing its worker
MAX_DELAY_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 600
DURATION_BUCKETS = (0.01, 0.05, 0.25, 1.0, 5.0, 20.0, 60.0, float("inf"))

Runner = Callable[[Engine, Sequence[Item[Any]]], Sequence[Result]]
log = logging.getLogger(__name__)

# A statement on several rows never waits for one, or it could deadlock with the erasure of their owner.
_FREE = select(work.c.id).where(among(work.c.id, "ids")).with_for_update(skip_locked=True)
_NOW = bindparam("now", type_=work.c.due_at.type)
_HELD = work.c.lease == bindparam("token")
# While work is leased, `due_at` is when the lease runs out, so lost work simply falls due again.
_CLAIM = (
    work.update()
    .where(work.c.id.in_(_FREE.where(~work.c.failed, work.c.due_at <= _NOW)))
    .values(attempts=work.c.attempts + 1)
    .returning(work)
)
_RENEW = work.update().where(work.c.id.in_(_FREE.where(_HELD)))
_LOCK_FREE = _FREE.add_columns(work.c.requests).where(_HELD)
_LOCK = _LOCK_FREE.with_for_update()
_CHANGE = work.update().where(work.c.id == bindparam("work"))
_HAND_BACK = (  # unbegun, so it keeps its place and its attempts
    work.update()
    .where(among(work.c.id, "ids"))
    .values(
        lease=None,
        attempts=work.c.attempts - 1,
        due_at=case((work.c.created_at < _NOW, work.c.created_at), else_=_NOW),
    )
)
_FINISH = work.delete().where(among(work.c.id, "ids"))


def take_turn(engine: Engine, lane: Lane, run: Runner) -> bool:
    """Run some of the lane's due work, for about `TURN_SECONDS`. Gives whether to take another at once."""
    # Fresh work is quick, unless a model does it.
    size = TURN_ROWS if lane == "index" or (lane == "model" and engine.settings.llm == "none") else 1
    now = engine.clock()
    with engine.db.read() as connection:
        ids, more = choose(connection, lane, now, size)
    if not ids:
        return False
    lease = {"lease": secrets.token_hex(8), "due_at": now + timedelta(seconds=engine.settings.lease_seconds)}
    with engine.db.write(durable=False) as connection:
        rows = fetch(connection, WorkRow, _CLAIM, {"ids": ids, "now": now, **lease})
        if more:
            connection.info[QUEUED].append(lane)  # so that an idle worker joins in
    return (bool(rows) and _Turn(engine, rows).work(run)) or more


class _Turn:
    def __init__(self, engine: Engine, rows: list[WorkRow]) -> None:
        # Those who ask for the least go first, as the time may not do for all.
        sizes = Counter[object]()
        for row in rows:
            sizes.update(dict.fromkeys((row.tenant, row.owner), len(row.payload)))
        self._rows = sorted(rows, key=lambda row: (sizes[row.tenant], sizes[row.owner], row.id))
        self._engine = engine
        self._held = {"ids": [row.id for row in rows], "token": rows[0].lease}
        self._over = threading.Event()
        self._results: dict[int, Result] = {}
        self._changes: dict[int, dict[str, object]] = {}  # of the rows that are to be retried, or have failed
        self._counts = defaultdict[tuple[str, str], float](float)

    def work(self, run: Runner) -> bool:
        """Gives whether some of the work can go on at once."""
        threading.Thread(target=self._renew, daemon=True).start()
        groups = defaultdict(list)
        for row in self._rows:
            groups[row.kind if row.kind in KINDS and KINDS[row.kind].batched else row.id].append(row)
        until = time.monotonic() + TURN_SECONDS
        try:
            for rows in groups.values():
                causes = [cause for row in rows for cause in (row.causes or "").split()]
                with span(f"job {rows[0].kind}", "consumer", causes) as traced:
                    traced.note("foreword.job", rows[0].job)
                    traced.note("foreword.job_id", rows[0].id)
                    traced.note("foreword.queue", rows[0].lane)
                    traced.note("foreword.items", len(rows))
                    traced.note("foreword.attempt", max(row.attempts for row in rows))
                    self._run(run, rows)
                if time.monotonic() > until:
                    break
        finally:
            self._over.set()
        with self._engine.db.write(durable=False) as connection:
            free: dict[int, int] = dict(connection.execute(_LOCK_FREE, self._held).all())
            self._give_back(connection, free)
            self._tally(connection)
        for id in {row.id for row in self._rows} - free.keys():
            with self._engine.db.write(durable=False) as connection:
                self._give_back(connection, dict(connection.execute(_LOCK, self._held | {"ids": [id]}).all()))
        results = [self._results.get(row.id) for row in self._rows]
        return any(r is None or (isinstance(r, Outcome) and r.more and not r.wait) for r in results)

    def _run(self, run: Runner, rows: list[WorkRow]) -> None:
        if rows[0].lane not in ("index", "model"):
            self._engine.traffic.give_way(rows[0].tenant)
        token, started = job_id.set(rows[0].id), time.perf_counter()
        try:
            if rows[0].attempts > MAX_LOST_ATTEMPTS:
                raise ForewordError("its worker was lost on every attempt")
            items = [Item(r.tenant, r.owner, r.lane, read_payload(r.kind, r.payload)) for r in rows]
            results = run(self._engine, items)
        except Exception as error:  # noqa: BLE001 (it is logged, and the work is retried)
            results = [error] * len(rows)
        seconds = (time.perf_counter() - started) / max(sum(result is not None for result in results), 1)
        for row, result in zip(rows, results, strict=True):
            if result is not None:
                job_id.set(row.id)
                self._note(row, result, seconds)
        job_id.reset(token)

    def _note(self, row: WorkRow, result: Outcome | Exception, seconds: float) -> None:
        self._results[row.id], job, outcome = result, row.job, "success"
        if isinstance(result, Exception):
            change = self._changes[row.id] = self._retry_or_fail(row, result)
            outcome = "failed" if change["failed"] else "retry"
            current.get().fail(result)
        else:
            for item, count in result.handled.items():
                self._counts["job_items", f"{job},{item}"] += count
        log.debug("%s: %s in %.3f s", job, outcome, seconds)
        bucket = next(bound for bound in DURATION_BUCKETS if seconds <= bound)
        self._counts["job_runs", f"{job},{outcome}"] += 1
        self._counts["job_duration", f"{job},{bucket}"] += 1
        self._counts["job_seconds", job] += seconds
        self._counts["work_runs", f"{job},{row.kind},{outcome}"] += 1
        self._counts["work_seconds", f"{job},{row.kind}"] += seconds

    def _retry_or_fail(self, row: WorkRow, error: Exception) -> dict[str, object]:
        cause = describe(error)
        outage = isinstance(error, (IndexUnavailable, ModelUnavailable, *UNREACHABLE))  # not the work's fault
        permanent = isinstance(error, ModelFailed) and error.permanent
        failed = permanent or (row.attempts >= MAX_ATTEMPTS and not outage)
        delay = min(self._engine.settings.retry_seconds * 2 ** (row.attempts - 1), MAX_DELAY_SECONDS)
        if isinstance(error, ModelFailed):
            delay = max(delay, min(error.retry_after, MAX_RETRY_AFTER_SECONDS))
        unexpected = None if outage or isinstance(error, ForewordError) else error
        log.warning(
            "%s %s: %s", row.job, "failed" if failed else "will be retried", cause, exc_info=unexpected
        )
        attempts = min(row.attempts, MAX_ATTEMPTS - 1) if outage else row.attempts
        due_at = self._engine.clock() + timedelta(seconds=0 if failed else delay)
        return {"failed": failed, "error": cause, "attempts": attempts, "due_at": due_at}

    def _give_back(self, connection: Connection, requests: dict[int, int]) -> None:
        """End the lease on the rows that are locked, given how often each has been asked for by now."""
        now, done, unbegun, changes = self._engine.clock(), [], [], defaultdict(list)
        for row in (row for row in self._rows if row.id in requests):
            match result := self._results.get(row.id):
                case Outcome(more=None) if requests[row.id] == row.requests:
                    done.append(row.id)
                    continue
                case Outcome():  # with no `more`, it was asked for again while it ran
                    following = result.more or read_payload(row.kind, row.payload).restarted()
                    change = {
                        **following.columns(),
                        "attempts": 0,
                        "due_at": now + result.wait,
                        "error": None,
                    }
                case None:
                    unbegun.append(row.id)
                    continue
                case _:
                    change = self._changes[row.id]
            changes[tuple(change)].append({"work": row.id, "lease": None, **change})
        for alike in changes.values():
            connection.execute(_CHANGE, alike)
        if unbegun:
            connection.execute(_HAND_BACK, {"ids": unbegun, "now": now})
        if done:
            connection.execute(_FINISH, {"ids": done})
        if changes or unbegun:
            connection.info[QUEUED].append(self._rows[0].lane)

    def _tally(self, connection: Connection) -> None:
        counts = {(EVERY_TENANT, *name): count for name, count in self._counts.items() if count}
        for row in self._rows:
            if row.lane == "nightly":  # whose turns have one row
                result, failed = self._results.get(row.id), self._changes.get(row.id, {}).get("failed")
                done = result.handled if isinstance(result, Outcome) else {"failed": bool(failed)}
                counts.update(run_counts(connection, row.job, row.tenant, done))
        now = self._engine.clock().timestamp()
        succeeded = (row for row in self._rows if isinstance(self._results.get(row.id), Outcome))
        tally(connection, counts | {(row.tenant, LAST_SUCCESS, row.job): now for row in succeeded})

    def _renew(self) -> None:
        seconds = self._engine.settings.lease_seconds
        while not self._over.wait(seconds / 3):
            try:
                with self._engine.db.write(durable=False) as connection:
                    until = self._engine.clock() + timedelta(seconds=seconds)
                    connection.execute(_RENEW, self._held | {"due_at": until})
            except Exception as error:  # noqa: BLE001 (the thread must outlast it)
                log.warning("a lease could not be renewed: %s", describe(error))

"""Notes which memories proved relevant, off the request path."""

import logging
import threading
from collections import defaultdict
from collections.abc import Mapping
from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy import Connection, case, select

from foreword.store.database import UNREACHABLE, Database
from foreword.store.sql import among, unindexed, upsert
from foreword.store.tables import memories, uses
from foreword.store.users import User, user_by_id

FLUSH_SECONDS = 1.0
log = logging.getLogger(__name__)


class Occasion(NamedTuple):
    """A memory counts as used once on each: a session, or else a day."""

    session: int | None
    day: date | None
    complaint: bool


def occasion_of(session: int | None, now: datetime, *, complaint: bool = False) -> Occasion:
    return Occasion(session, now.date() if session is None else None, complaint)


def store_uses(
    connection: Connection, user: User, occasion: Occasion, scores: Mapping[int, float], now: datetime
) -> None:
    """Keep each memory's best score on the occasion, and restart its retention horizon."""
    wanted = among(memories.c.key, list(scores)) & (unindexed(memories.c.owner) == user.id)  # no collection's
    keys = connection.scalars(select(memories.c.key).where(wanted)).all()
    if not keys:
        return
    if not occasion.complaint:
        connection.execute(memories.update().where(wanted, memories.c.used_at < now).values(used_at=now))
    insert = upsert(connection, uses)
    best = case((insert.excluded.score > uses.c.score, insert.excluded.score), else_=uses.c.score)
    merge = insert.on_conflict_do_update(
        index_elements=["memory", "day" if occasion.day else "session", "complaint"],
        set_={"score": best, "at": now},
    )
    common = {**user.owns, **occasion._asdict(), "at": now}
    connection.execute(merge, [common | {"memory": key, "score": scores[key]} for key in keys])


class UseLog:
    """Gathers uses for a moment and writes them together. A crash loses that moment's, and no memory."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._flushing = threading.Lock()
        self._scores: defaultdict[tuple[int, Occasion], dict[int, float]] = defaultdict(dict)
        self._latest: dict[tuple[int, Occasion], datetime] = {}
        self._timer: threading.Timer | None = None

    def record(self, user: User, session: int | None, scores: Mapping[int, float], now: datetime) -> None:
        if not scores:
            return
        group = user.id, occasion_of(session, now)
        with self._lock:
            best = self._scores[group]
            best.update({key: score for key, score in scores.items() if score > best.get(key, 0)})
            self._latest[group] = now
            if self._timer is None:
                self._timer = threading.Timer(FLUSH_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        with self._flushing:
            with self._lock:
                scores, latest, timer = self._scores, self._latest, self._timer
                self._scores, self._latest, self._timer = defaultdict(dict), {}, None
            if timer:
                timer.cancel()
            try:
                for (owner, occasion), best in scores.items():
                    with self._db.write(durable=False) as connection:
                        if user := user_by_id(connection, owner, lock=True):
                            store_uses(connection, user, occasion, best, latest[owner, occasion])
            except UNREACHABLE:
                log.warning("the database is out of reach, so some uses went unrecorded")

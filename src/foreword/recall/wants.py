"""Recall that fits the question, where the best matches are no answer: totals, agendas, recaps, tastes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta
from itertools import chain, zip_longest

from sqlalchemy import Connection, select

from foreword.index.points import category_label
from foreword.index.protocol import Hits, Lookup
from foreword.language.heads import Reader, Want
from foreword.language.wording import content
from foreword.recall.query import Query
from foreword.store.keys import is_loose, part_of, session_of, session_range
from foreword.store.links import HAS_TWIN
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch, unindexed
from foreword.store.tables import links, memories, sessions
from foreword.store.users import User
from foreword.store.views import View

SURE = 0.6
EVENTS = 200
TASTES = 70
TASKS = 60
RECAP_READ = 600
RECAP_SHOWN = 40
RECAP_TERMS = 2  # a turn with fewer says nothing of what the talk was about
ON_SUBJECT = 0.1  # the embedder puts unrelated texts near 0
NEAR_BEST = 0.35
CLOSES = 0.6  # the strength of link from which "done" closes an item


def want_of(reader: Reader | None, query: Query) -> Want:
    if reader is None or query.small_talk or not len(query.words):
        return "other"
    want, chance = max(reader.wants(query.text, query.words).items(), key=lambda pair: pair[1])
    return want if chance >= SURE else "other"


def lookups_for(want: Want, query: Query) -> list[Lookup]:
    """At most one, which joins the turn's one trip to the index."""
    if want == "tally":
        return [Lookup(query.dense, EVENTS, [[category_label("event")], *filter(None, [query.months()])])]
    if want in ("advice", "self"):
        return [
            Lookup(query.dense, TASTES, [[category_label(c) for c in ("preference", "safety", "profile")]])
        ]
    return []


def wanted_rows(
    connection: Connection, user: User, want: Want, query: Query, hits: Hits, session: int | None, view: View
) -> list[MemoryRow]:
    """The most wanted first. The caller checks that they may be shown."""
    if want == "agenda":
        return _open_items(connection, user, view)
    if want == "recap":
        return _talk(connection, user, query, session, view)
    if not hits:
        return []
    keys = _on_subject(hits)
    wanted = select(memories).where(among(memories.c.key, keys), unindexed(memories.c.owner) == user.id)
    rows = {row.key: row for row in fetch(connection, MemoryRow, wanted)}
    ordered = [rows[key] for key in keys if key in rows]
    return list(filter(_is_within(query), ordered)) if want == "tally" else ordered


def is_cut_short(want: Want, hits: Hits, rows: Sequence[MemoryRow]) -> bool:
    """Whether a total or an agenda has more to it than is read."""
    return len(_on_subject(hits)) == EVENTS if want == "tally" else want == "agenda" and len(rows) == TASKS


def _on_subject(hits: Hits) -> list[int]:
    return [key for key, similarity in hits if similarity >= max(ON_SUBJECT, NEAR_BEST * hits[0][1])]


def _is_within(query: Query) -> Callable[[MemoryRow], bool]:
    """What happened in a period is often told a day or two later."""
    late = timedelta(days=2)
    return lambda row: (
        not query.periods or any(a <= row.local_at.date() <= b + late for a, b in query.periods)
    )


def _open_items(connection: Connection, user: User, view: View) -> list[MemoryRow]:
    later = memories.alias()
    closed = (
        select(links.c.memory)
        .join(later, later.c.key == links.c.other)
        .where(links.c.memory == memories.c.key, links.c.kind == "later", links.c.strength >= CLOSES)
        .where(later.c.category == "done", later.c.status == "current", view.holds(later.c.scope))
    )
    tasks = (
        select(memories)
        .filter_by(owner=user.id, category="task", status="current")
        .where(~closed.exists(), view.holds(memories.c.scope))
    )
    return fetch(connection, MemoryRow, tasks.order_by(memories.c.at.desc()).limit(TASKS))


def _talk(
    connection: Connection, user: User, query: Query, session: int | None, view: View
) -> list[MemoryRow]:
    """Of the period that is named, or else of the last session. Each session gets its turn."""
    said = select(memories).filter_by(owner=user.id).where(memories.c.role != "tool", ~HAS_TWIN)
    said = said.where(view.holds(memories.c.scope))
    if query.periods:
        first, last = query.periods[0]
        start, end = (datetime.combine(day, time(), query.at.tzinfo) for day in (first, last + timedelta(1)))
        said = said.where(memories.c.at >= start, memories.c.at < end)
    else:
        others = (
            select(sessions.c.id)
            .filter_by(owner=user.id)
            .where(sessions.c.next_turn > 0, sessions.c.id != session, view.holds(sessions.c.scope))
        )
        newest_first = others.order_by(sessions.c.last_at.desc(), sessions.c.id.desc())
        if (latest := connection.scalar(newest_first.limit(1))) is None:
            return []
        said = said.where(memories.c.key.between(*session_range(latest)))
    by_session = defaultdict(list)
    for row in fetch(connection, MemoryRow, said.order_by(memories.c.at.desc()).limit(RECAP_READ)):
        is_opening = row.form != "passage" or part_of(row.key) == 0
        if is_opening and not is_loose(row.key) and session_of(row.key) != session:
            by_session[session_of(row.key)].append(row)
    ranked = (_most_telling(rows) for rows in by_session.values())
    return [row for row in chain.from_iterable(zip_longest(*ranked)) if row][:RECAP_SHOWN]


def _most_telling(rows: Sequence[MemoryRow]) -> list[MemoryRow]:
    """Statements, then the user's other turns, then the replies."""
    telling = [row for row in rows if row.form != "passage" or len(content(row.text[:200])) >= RECAP_TERMS]
    return sorted(telling, key=lambda row: (row.role == "assistant", row.form == "passage", row.key))

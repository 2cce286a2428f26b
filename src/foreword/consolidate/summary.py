"""A session's rolling summary in the store, and the turns that it is written from."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import orjson
from sqlalchemy import Connection, func, select

from foreword.consolidate.work import ONLY_LATEST, ROOM, bound_work, observe_work
from foreword.language.observations import Turn, bound, extract_observations
from foreword.store.keys import (
    IS_PASSAGE_OF_MESSAGE,
    message_of,
    passage_range,
    session_of,
    session_range,
)
from foreword.store.lines import Observation, keep_lines, observation_line, observation_of
from foreword.store.memories import Change
from foreword.store.retention import Horizon
from foreword.store.rows import LineRow, MemoryRow, SessionRow
from foreword.store.sql import among, fetch, to_json
from foreword.store.tables import lines, memories, messages, sessions
from foreword.text.content import Block, blocks_of

COMPRESS_ABOVE_CHARS = 20_000
COMPRESS_LOOP_ABOVE_CHARS = 6_000  # every call of a tool pays for the whole history again
SUMMARY_CHARS = 4_000
OUTDATED = " outdated"


def load_summary(connection: Connection, session: SessionRow) -> list[Observation]:
    ids = orjson.loads(session.summary)
    rows = {row.id: row for row in fetch(connection, LineRow, select(lines).where(among(lines.c.id, ids)))}
    return [observation_of(rows[id]) for id in ids if id in rows]


def save_summary(
    change: Change, session: int, observations: Sequence[Observation], **progress: object
) -> None:
    marked = _mark_outdated(change.connection, _bounded(observations))
    new = [observation_line(session, observation) for observation in marked]
    keep_lines(change.connection, change.user, new)
    values = {"summary": to_json([line.id for line in new]), **progress}
    change.connection.execute(sessions.update().where(sessions.c.id == session).values(values))


def _bounded(observations: Sequence[Observation]) -> list[Observation]:
    """Each kind of note on an agent's work has its room. Talk gives up half of its own to them."""
    kinds = defaultdict(list)
    for observation in sorted(observations, key=attrgetter("cites")):
        kind = observation.role.removesuffix(OUTDATED)
        kinds[kind if kind in (*ROOM, *ONLY_LATEST) else "talk"].append(observation)
    talk = kinds.pop("talk", [])
    notes = [note for kind in sorted(kinds) for note in bound_work(kind, kinds[kind])]
    room = max(SUMMARY_CHARS - sum(len(note.text) for note in notes), SUMMARY_CHARS // 2)
    return sorted(bound(talk, room) + notes, key=attrgetter("cites"))


def _mark_outdated(connection: Connection, observations: Sequence[Observation]) -> list[Observation]:
    cited = among(messages.c.key, [key for observation in observations for key in observation.cites])
    replaced = (
        select(messages.c.key).join(memories, IS_PASSAGE_OF_MESSAGE).where(memories.c.status == "outdated")
    )
    outdated = set(connection.scalars(replaced.where(cited)))
    return [
        replace(each, role=each.role.removesuffix(OUTDATED) + OUTDATED * _cites_any(each, outdated))
        for each in observations
    ]


def load_turns(connection: Connection, first: int, last: int, horizon: Horizon) -> list[Turn]:
    """The turns from key `first` to `last`, read from their passages: what was deleted there stays out."""
    statement = select(memories).where(memories.c.key.between(*passage_range(first, last)))
    statement = statement.where(
        memories.c.form == "passage", memories.c.status != "withdrawn", horizon.live()
    )
    rows = fetch(connection, MemoryRow, statement.order_by(memories.c.key))
    turns = []
    for (key, role), group in groupby(rows, lambda row: (message_of(row.key), row.role)):
        passages = list(group)
        turns.append(
            Turn(key, role, passages[0].speaker, passages[0].local_at, "\n".join(p.text for p in passages))
        )
    return turns


def load_contents(connection: Connection, first: int, last: int) -> dict[int, list[Block]]:
    """The replies and results from key `first` to `last`, if any of them holds a call or its result."""
    span = messages.c.key.between(first, last) & messages.c.step.in_(("reply", "result"))
    rows = connection.execute(select(messages.c.key, messages.c.content).where(span))
    contents = {key: blocks_of(orjson.loads(content)) for key, content in rows}
    kinds = {block["type"] for blocks in contents.values() for block in blocks}
    return contents if kinds & {"tool_use", "tool_result"} else {}


def forget_observations(change: Change, keys: Collection[int]) -> None:
    """Delete what was observed about these messages. Other turns cited alongside are observed afresh."""
    connection = change.connection
    horizon = Horizon.at(change.now, change.user.retention)
    for session_id in {session_of(key) for key in keys}:
        observed = select(lines).where(lines.c.session == session_id, lines.c.observation.is_not(None))
        tainted = [
            row.id for row in fetch(connection, LineRow, observed) if _cites_any(observation_of(row), keys)
        ]
        if not tainted:
            continue
        session = fetch(connection, SessionRow, select(sessions).where(sessions.c.id == session_id))[0]
        summary = load_summary(connection, session)
        kept = [observation for observation in summary if not _cites_any(observation, keys)]
        orphans = {key for observation in summary for key in observation.cites if key not in keys}
        for key in orphans.difference(*(observation.cites for observation in kept)):
            turns = load_turns(connection, key, key, horizon)
            contents = load_contents(connection, key, key)
            notes, talk = observe_work(turns, contents) if contents else ([], turns)
            kept += notes + extract_observations(talk, SUMMARY_CHARS // 10)
        connection.execute(lines.delete().where(among(lines.c.id, tainted)))
        save_summary(change, session_id, kept)


def _cites_any(observation: Observation, keys: Collection[int]) -> bool:
    return any(key in keys for key in observation.cites)


def recount(connection: Connection, session_id: int) -> None:
    """Set the count of unsummarised characters right, after messages were changed or removed."""
    end = connection.execute(select(sessions.c.summary_end).where(sessions.c.id == session_id)).scalar_one()
    unsummarised = messages.c.key.between(*session_range(session_id, end))
    chars = connection.scalar(select(func.sum(messages.c.chars)).where(unsummarised))
    connection.execute(sessions.update().where(sessions.c.id == session_id).values(unsummarised=chars or 0))

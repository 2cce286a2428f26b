"""Lines: the immutable pieces that prompts are made of, so that a receipt need only list their ids.

A line begins with a tag that dates and attributes it. Stored text cannot hold a `<`, so it can neither
close the block around it nor forge another line.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, text

from foreword.store.rows import LineRow, MemoryRow
from foreword.store.sql import to_json
from foreword.store.users import User
from foreword.text.digests import digest

# A line of a collection's memory is the collection's, or erasing one user would take it from the others.
_KEEP = text(
    "INSERT INTO lines (id, tenant, owner, memory, version, session, observation, text) VALUES "
    "(:id, :tenant, coalesce((SELECT owner FROM memories WHERE key = CAST(:memory AS BIGINT)), :owner), "
    ":memory, :version, :session, :observation, :text) ON CONFLICT (id) DO NOTHING"
)


@dataclass(frozen=True, slots=True)
class Observation:
    text: str
    cites: tuple[int, ...]
    role: str
    speaker: str | None
    at: datetime
    weight: float


class Line(NamedTuple):
    id: int
    text: str
    memory: int | None = None
    version: int | None = None
    session: int | None = None
    observation: str | None = None


def _id(*parts: object) -> int:
    return int(digest(*parts), 16) >> 65


def escape(text: str) -> str:
    return text.replace("<", "&lt;")


def one_line(text: str) -> str:
    """Stored text as an entry shows it, with each line break spelt out."""
    return escape("\\n".join(text.splitlines()))


def tagged(text: str, at: datetime, role: str, speaker: str | None, *notes: str) -> str:
    names = [role, *([to_json(speaker)] if speaker else []), *notes]
    return f"<{at.date()} {escape(' '.join(names)).replace('>', '&gt;')}> {one_line(text)}"


def memory_line(memory: MemoryRow, *notes: str) -> Line:
    if memory.document or memory.collection:
        places = {"from": memory.document, "at": memory.section, "in": memory.collection}
        notes += tuple(f"{word} {to_json(place)}" for word, place in places.items() if place)
    notes += (f"slot {to_json(memory.slot)}",) if memory.slot else ()
    notes += (f"in {to_json(memory.scope)}",) if memory.slot and memory.scope else ()
    notes += ("outdated",) if memory.status == "outdated" else ()
    words = f'{memory.text} (their words: "{memory.quote}")' if memory.quote else memory.text
    shown = tagged(words, memory.local_at, memory.role, memory.speaker, *notes)
    return Line(_id(memory.key, memory.version, shown), shown, memory.key, memory.version)


def observation_line(session: int, observation: Observation) -> Line:
    shown = tagged(observation.text, observation.at, observation.role, observation.speaker)
    fields: dict[str, Any] = asdict(observation)
    return Line(_id(session, observation.cites, shown), shown, session=session, observation=to_json(fields))


def observation_of(line: Line | LineRow) -> Observation:
    assert line.observation is not None
    fields = orjson.loads(line.observation)
    return Observation(
        **fields | {"cites": tuple(fields["cites"]), "at": datetime.fromisoformat(fields["at"])}
    )


def note_line(session: int, note: str) -> Line:
    """A remark of Foreword's own among the entries."""
    return Line(_id(session, note), note, session=session)


def caller_line(session: int, value: object) -> Line:
    """Something of the caller's or the tenant's, such as tools, as JSON in its own key order."""
    encoded = to_json(value)
    return Line(_id(session, encoded), encoded, session=session)


def keep_lines(connection: Connection, user: User, new: Sequence[Line]) -> None:
    if new:
        connection.execute(_KEEP, [user.owns | line._asdict() for line in new])

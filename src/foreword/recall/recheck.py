"""Turn scored keys into results: SQL has the last word on what may be shown, and repeats fold together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, bindparam

from foreword.store.keys import message_of
from foreword.store.memories import BY_KEYS
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch, unindexed
from foreword.store.tables import memories
from foreword.store.users import User

OUTDATED_WEIGHT = 0.25

_ROWS = BY_KEYS.where(unindexed(memories.c.owner) == bindparam("owner"))


@dataclass(slots=True)
class Found:
    memory: MemoryRow
    score: float
    outdated: bool
    folded: list[MemoryRow] = field(default_factory=list)  # others that say the same
    explain: dict[str, float] | None = None


def recheck(
    connection: Connection,
    user: User,
    scored: Sequence[tuple[int, float]],
    limit: int,
    allowed: Callable[[MemoryRow], bool],
    outdated: Callable[[MemoryRow], bool],
) -> list[Found]:
    """The best `limit` of `scored`, which is in descending order."""
    results: list[Found] = []
    by_text: dict[object, Found] = {}
    by_message: dict[int, list[Found]] = {}
    start = 0
    while start < len(scored) and len(results) < limit:
        chunk = scored[start : start + (limit - len(results)) * 3 // 2 + 4]
        start += len(chunk)
        wanted = {"keys": [key for key, _ in chunk], "owner": user.id}
        rows = {row.key: row for row in fetch(connection, MemoryRow, _ROWS, wanted)}
        for key, score in chunk:
            if (memory := rows.get(key)) is None or not allowed(memory):
                continue
            found = Found(memory, score, outdated(memory))
            if found.outdated:
                found.score *= OUTDATED_WEIGHT
            siblings = by_message.setdefault(message_of(key), [])
            twin = by_text.setdefault(_wording(found), found)
            if twin is not found:
                _fold(twin, memory, take_over=twin.memory.form == "passage" and memory.form != "passage")
            elif not any(_absorbs(sibling, found) for sibling in siblings):
                siblings.append(found)
                results.append(found)
    results.sort(key=lambda found: (found.score, found.memory.at), reverse=True)
    return results[:limit]


def _wording(found: Found) -> object:
    """A value that repeats share. It includes the day, as a person may do the same thing on two days."""
    memory = found.memory
    day = memory.at.date() if memory.role != "assistant" else None
    return (
        memory.text,
        memory.role,
        memory.speaker,
        memory.slot,
        memory.scope,
        memory.meta,
        day,
        found.outdated,
    )


def _absorbs(better: Found, other: Found) -> bool:
    """A fact and the passage that it was lifted from make one result: the passage, at the better score."""
    is_passage = other.memory.form == "passage"
    if better.outdated != other.outdated or is_passage == (better.memory.form == "passage"):
        return False
    passage, fact = (other.memory, better.memory) if is_passage else (better.memory, other.memory)
    if fact.role == "app" or (fact.quote or fact.text) not in passage.text:
        return False
    _fold(better, other.memory, take_over=is_passage)
    return True


def _fold(found: Found, memory: MemoryRow, take_over: bool) -> None:
    if take_over:
        found.memory, memory = memory, found.memory
    found.folded.append(memory)

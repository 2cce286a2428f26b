"""Links between a user's memories. A link goes when either end does.

| Kind | `other` is |
|---|---|
| later | a later statement on the subject of `memory` |
| cut | what a person said is no later word on `memory`, so the two are not linked again |
| twin | the statement that has the same words as `memory`, and stands for it |
| states | a statement that the passage `memory` holds among other words, or echoes |
| context | what `memory` needs to be understood: what it corrects, or what frames pasted text |
| refusal | the reply in which the assistant declined `memory` |
| withdrew | what was withdrawn because `memory` asked to forget it |
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, exists, select

from foreword.store.memories import Change
from foreword.store.rows import LinkKind, MemoryRow
from foreword.store.sql import among, fetch, insert_new
from foreword.store.tables import links, memories

SAYS: tuple[LinkKind, ...] = ("twin", "states")
HAS_TWIN = exists().where(links.c.memory == memories.c.key, links.c.kind == "twin")
_PRESENT_WITH_CUTS = (
    select(memories.c.key, links.c.other)
    .outerjoin(links, (links.c.memory == memories.c.key) & (links.c.kind == "cut"))
    .where(among(memories.c.key, "keys"))
)


class Link(NamedTuple):
    memory: int
    other: int
    kind: LinkKind
    strength: float = 1


def add_links(change: Change, new: Iterable[Link]) -> int:
    """Skips those that were cut, or that have lost an end. Gives how many it tried to add."""
    if not (wanted := [link for link in new if link.memory != link.other]):
        return 0
    connection, ends = change.connection, list({key for link in wanted for key in link[:2]})
    found = connection.execute(_PRESENT_WITH_CUTS, {"keys": ends}).all()
    present, barred = {key for key, _ in found}, {(key, other, "later") for key, other in found}
    rows = [change.user.owns | x._asdict() for x in wanted if present >= {*x[:2]} and x[:3] not in barred]
    if rows:
        connection.execute(insert_new(links), rows)
    return len(rows)


def cut_link(change: Change, earlier: int, later: int) -> bool:
    """Gives whether the two were linked."""
    pair = links.delete().where(links.c.memory == earlier, links.c.other == later, links.c.kind == "later")
    was_linked = change.connection.execute(pair).rowcount > 0
    add_links(change, [Link(earlier, later, "cut")])
    return was_linked


def linked_from(connection: Connection, keys: Sequence[int], *kinds: LinkKind) -> list[MemoryRow]:
    """The memories that these link to."""
    others = select(links.c.other).where(among(links.c.memory, keys), links.c.kind.in_(kinds))
    return fetch(connection, MemoryRow, select(memories).where(memories.c.key.in_(others)))


def linked_to(connection: Connection, keys: Sequence[int], *kinds: LinkKind) -> list[MemoryRow]:
    """The memories that link to these."""
    sources = select(links.c.memory).where(among(links.c.other, keys), links.c.kind.in_(kinds))
    return fetch(connection, MemoryRow, select(memories).where(memories.c.key.in_(sources)))


def entry_for(connection: Connection, memory: MemoryRow) -> MemoryRow:
    """The same words are one entry, so whatever is done to a passage is done to its twin statement."""
    return next(iter(linked_from(connection, [memory.key], "twin")), memory)

"""What must be shown with a memory: the latest word on its subject, and what it needs to be understood.

Prompts, searches and tools all show memories through here, so that none shows an old statement alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, select

from foreword.store.memories import BY_KEYS
from foreword.store.order import said_order
from foreword.store.rows import LinkKind, MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import links

MOST_LATER = 3  # latest words that one memory brings along
OVERTAKES = 0.6  # the strength of link from which a later word stands in for the one before it

_FOLLOWED = select(*links.c["memory", "other", "kind", "strength"]).where(
    links.c.kind != "cut", links.c.kind != "withdrew", links.c.strength >= bindparam("least")
)
_FIRST = _FOLLOWED.where(among(links.c.memory, "keys")).cte(recursive=True)
_REACHED = select(_FIRST.union(_FOLLOWED.where(links.c.memory == _FIRST.c.other)))

Mark = Literal["later", "earlier", "declined", "pasted"]


class Shown(NamedTuple):
    memory: MemoryRow
    mark: Mark | None = None


class _Link(NamedTuple):
    other: MemoryRow
    kind: LinkKind
    strength: float


class Links:
    """The links that lead on from some memories. `allowed` says what the reader may see, and wins."""

    def __init__(
        self,
        connection: Connection,
        start: Iterable[MemoryRow],
        allowed: Callable[[MemoryRow], bool],
        least_strength: float = 0,
    ) -> None:
        self._connection, self._allowed, self._least = connection, allowed, least_strength
        self._rows: dict[int, MemoryRow] = {}  # those whose links are loaded
        self._links: dict[int, list[_Link]] = defaultdict(list)
        self._latest: dict[int, list[MemoryRow]] = {}
        self._groups: dict[int, list[Shown]] = {}
        self.reach(start)

    def reach(self, start: Iterable[MemoryRow]) -> None:
        """Load the links that lead on from these too."""
        if not (new := {row.key: row for row in start if row.key not in self._rows}):
            return
        reached = self._connection.execute(_REACHED, {"keys": list(new), "least": self._least}).all()
        unloaded = sorted(tuple(link) for link in reached if link[0] not in self._rows)
        self._rows |= new
        if unread := list({link[1] for link in unloaded} - self._rows.keys()):
            self._rows |= {
                row.key: row for row in fetch(self._connection, MemoryRow, BY_KEYS, {"keys": unread})
            }
        for key, other, kind, strength in unloaded:
            if other in self._rows:  # unless it was removed between the two reads
                self._links[key].append(_Link(self._rows[other], kind, strength))

    def entry(self, memory: MemoryRow) -> MemoryRow:
        """The statement that stands for a passage with the same words."""
        twins = self._others(memory.key, "twin") if memory.key in self._links else None
        return twins[0] if twins and self._allowed(twins[0]) else memory

    def statements(self, key: int) -> list[MemoryRow]:
        """Those that a passage holds or echoes."""
        return self._others(key, "twin", "states")

    def later(self, key: int) -> list[MemoryRow]:
        """The latest words on what a memory says, newest first."""
        if key not in self._links:
            return []
        if key not in self._latest:
            starts = (key, *(statement.key for statement in self.statements(key)))
            found = {row.key: row for start in starts for row in self._follow(start)}
            self._latest[key] = sorted(found.values(), key=said_order, reverse=True)[:MOST_LATER]
        return self._latest[key]

    def strength(self, key: int, later: int) -> float:
        """Of the link to one of its latest words, or 0 if that is reached through others."""
        starts = (key, *(statement.key for statement in self.statements(key)))
        direct = (link for start in starts for link in self._later_links(start) if link.other.key == later)
        return max((link.strength for link in direct), default=0)

    def is_overtaken(self, key: int) -> bool:
        """Whether a later word on it plainly reports a change."""
        return any(
            link.kind == "later" and link.strength >= OVERTAKES and (link.other.change or 0) >= OVERTAKES
            for link in self._links.get(key, ())
            if self._can_update(link.other)
        )

    def refusals(self, key: int) -> list[MemoryRow]:
        if key not in self._links:
            return []
        keys = (key, *(statement.key for statement in self.statements(key)))
        return [row for each in keys for row in self._visible(each, "refusal")]

    def group(self, memory: MemoryRow) -> list[Shown]:
        """The memory with all that it must be shown with, the latest word first."""
        if memory.key not in self._links:
            return [Shown(memory)]
        if memory.key not in self._groups:
            self._groups[memory.key] = self._group(memory)
        return self._groups[memory.key]

    def _group(self, memory: MemoryRow) -> list[Shown]:
        group: dict[int, Shown] = {}
        self._gather(Shown(memory), group)
        if memory.status == "outdated" and memory.form == "passage":  # its statement may have been edited
            for statement in self.statements(memory.key):
                if statement.key == memory.replaced_by and self._allowed(statement):
                    self._gather(Shown(statement, "later"), group)
        newest_first = sorted(group.values(), key=lambda shown: said_order(shown.memory), reverse=True)
        return sorted(newest_first, key=lambda shown: shown.mark == "declined")

    def _gather(self, start: Shown, group: dict[int, Shown]) -> None:
        """Depth first, in a loop: a value that is reported every day makes a chain too long to recurse."""
        waiting = [start]
        while waiting:
            memory, mark = shown = waiting.pop()
            if mark == "declined":
                group[memory.key] = shown
            elif memory.key not in group:
                later, context = self.later(memory.key), self._visible(memory.key, "context")
                mark = "pasted" if context and memory.form == "passage" else mark
                group[memory.key] = Shown(memory, "earlier" if later and memory.status == "current" else mark)
                waiting += [
                    *(Shown(row, "later") for row in later),
                    *(Shown(self.entry(row)) for row in context),
                    *(Shown(row, "declined") for row in self.refusals(memory.key)),
                ][::-1]

    def _follow(self, key: int) -> list[MemoryRow]:
        """Its later statements, without those that another of them has already overtaken."""
        direct: dict[int, _Link] = {}
        waiting, passed = self._later_links(key), {key}
        while waiting:
            if (link := waiting.pop()).other.key not in passed:
                passed.add(link.other.key)
                if self._can_update(link.other):
                    direct[link.other.key] = link
                else:  # replaced, declined or filtered out itself, it still leads on
                    waiting += self._later_links(link.other.key)
        sure = {other for other, link in direct.items() if link.strength >= OVERTAKES}
        return [
            link.other
            for other, link in direct.items()
            if not sure
            or not any(x.strength >= OVERTAKES and x.other.key in sure for x in self._later_links(other))
        ]

    def _can_update(self, later: MemoryRow) -> bool:
        """A prompt says that the later word holds, which an instruction that was declined must not."""
        is_declined = later.category == "instruction" and bool(self._others(later.key, "refusal"))
        return self._allowed(later) and not is_declined

    def _later_links(self, key: int) -> list[_Link]:
        later = (link for link in self._links.get(key, ()) if link.kind == "later")
        return [link._replace(other=self.entry(link.other)) for link in later]

    def _visible(self, key: int, kind: LinkKind) -> list[MemoryRow]:
        return [row for row in self._others(key, kind) if self._allowed(row)]

    def _others(self, key: int, *kinds: LinkKind) -> list[MemoryRow]:
        return [link.other for link in self._links.get(key, ()) if link.kind in kinds]

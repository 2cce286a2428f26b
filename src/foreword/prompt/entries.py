"""Filling a pinned or recalled block, so that each entry comes with all that it must be shown with."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from foreword.contracts.receipts import Decision
from foreword.prompt.frames import line_tokens
from foreword.recall.latest import Links, Shown
from foreword.store.keys import message_of
from foreword.store.lines import Line, memory_line
from foreword.store.memories import OCCURRENCES
from foreword.store.rows import MemoryRow

FOLD_FROM = 4  # fewer may be separate things, such as two meetings
MARK_TOKENS = 3  # kept free on each line, as a later entry may give it a mark

_CLOCK = re.compile(r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm]\b)?")
_HAS_CLOCK = re.compile(r"\d:\d\d")


def repeats(rows: Sequence[MemoryRow]) -> dict[int, MemoryRow]:
    """For each of many that differ only by a time of day, as scheduled polls do, the newest of them."""
    alike = defaultdict(list)
    for row in rows:
        if _HAS_CLOCK.search(row.text) and not row.slot:
            alike[row.role, row.speaker, _CLOCK.sub("", row.text).strip(" []")].append(row)
    groups = [group for group in alike.values() if len({message_of(row.key) for row in group}) >= FOLD_FROM]
    return {row.key: max(group, key=lambda each: (each.at, each.key)) for group in groups for row in group}


class Block:
    """`is_present` says whether the prompt already has a memory elsewhere."""

    def __init__(self, links: Links, room: int, is_present: Callable[[MemoryRow], bool]) -> None:
        self.room = room
        self._links, self._is_present = links, is_present
        self._shown: dict[int, Shown] = {}
        self._words: set[object] = set()
        self._passages: dict[int, list[str]] = defaultdict(list)  # by message
        self._notes: dict[int, str] = {}
        self._lines: dict[tuple[object, ...], Line] = {}

    def admit(self, memory: MemoryRow, note: str | None = None) -> tuple[Decision, int]:
        """All of its group goes in, or none of it. Gives its fate, and the tokens that it costs."""
        memory = self._links.entry(memory)
        if note:
            self._notes[memory.key] = note
        return self._admit(self._links.group(memory))

    def complete(self, memory: MemoryRow) -> None:
        """Add what a memory that the prompt already has must be shown with."""
        self._admit([shown for shown in self._links.group(memory) if shown.memory.key != memory.key])

    def _admit(self, group: Sequence[Shown]) -> tuple[Decision, int]:
        new = [shown for shown in group if not self._has(shown.memory)]
        cost = sum(line_tokens(self._line(shown).text) + MARK_TOKENS * (not shown.mark) for shown in new)
        if cost > self.room:
            return "over_budget", cost
        self.room -= cost
        for shown in group:
            if shown in new or (shown.mark and self._shown.get(shown.memory.key) == Shown(shown.memory)):
                self._shown[shown.memory.key] = shown
        for memory, _ in new:
            self._words.add(_wording(memory))
            self._passages[message_of(memory.key)].append(memory.text)
        return "shown" if new else "already_shown", cost

    def _has(self, memory: MemoryRow) -> bool:
        return (
            memory.key in self._shown
            or self._is_present(memory)
            or any(memory.text in text for text in self._passages.get(message_of(memory.key), ()))
            or (_wording(memory) in self._words and not self._links.later(memory.key))
        )

    def entries(self) -> list[tuple[MemoryRow, Line]]:
        """Slots, then the newest first. A statement is followed by its refusal and by what it overtook."""
        under: dict[int | None, list[Shown]] = defaultdict(list)
        declined = {other.key: key for key in self._shown for other in self._links.refusals(key)}
        newest_first = sorted(self._shown.values(), key=lambda shown: _order(shown.memory), reverse=True)
        for shown in newest_first:
            later = [row.key for row in self._links.later(shown.memory.key) if row.key in self._shown]
            surest = max(later[::-1], key=partial(self._links.strength, shown.memory.key), default=None)
            under[declined.get(shown.memory.key) or surest].append(shown)

        def below(key: int | None) -> Iterator[Shown]:
            waiting = under.pop(key, [])[::-1]
            while waiting:
                yield (shown := waiting.pop())
                waiting += under.pop(shown.memory.key, [])[::-1]

        ordered = [*below(None), *(shown for rest in under.values() for shown in rest)]
        return [(shown.memory, self._line(shown)) for shown in ordered]

    def _line(self, shown: Shown) -> Line:
        notes = shown.mark, self._notes.get(shown.memory.key)
        if (key := (shown.memory.key, notes)) not in self._lines:
            self._lines[key] = memory_line(shown.memory, *filter(None, notes))
        return self._lines[key]


def _order(memory: MemoryRow) -> tuple[object, ...]:
    return memory.slot is not None, memory.at, memory.created_at, memory.key


def _wording(memory: MemoryRow) -> object:
    """What repeats share. A person may do the same thing twice, or say the same on two days."""
    when = memory.at if memory.category in OCCURRENCES else None
    day = memory.at.date() if memory.form == "passage" and memory.role != "assistant" else None
    return memory.text, memory.speaker, memory.slot and (memory.scope, memory.slot), memory.status, when, day

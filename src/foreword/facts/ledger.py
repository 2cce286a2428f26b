"""Enters a user's statements: each is evidence for a fact that holds, or a new fact in its place by date."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from foreword.facts.succession import is_refused, mark_passages, replace, replacement_digest, said_order
from foreword.facts.topics import file_fact, refile_fact, rivals, wording
from foreword.language.change import relate, wording_digest
from foreword.language.forms import Form, stated_form
from foreword.store.evidence import refresh_sources
from foreword.store.keys import fact_range
from foreword.store.memories import Change
from foreword.store.payloads import IndexFacts
from foreword.store.retention import Horizon
from foreword.store.rows import Lane, MemoryRow
from foreword.store.sql import fetch, fetch_pairs, to_json, upsert
from foreword.store.tables import events, evidence, memories, messages, sessions

MOST_TWINS = 20

MESSAGES = select(
    *messages.c["key", "name", "speaker", "at", "created_at"], sessions.c.name.label("session_name")
).join_from(messages, sessions, sessions.c.id == messages.c.session)
_TWINS = (
    select(memories)
    .where(memories.c.owner == bindparam("owner"), memories.c.digest == bindparam("digest"))
    .limit(MOST_TWINS)
)
# Events outlive their memories, so the key of a fact that was deleted is never given out again.
_LAST_KEY = select(func.max(events.c.memory)).where(
    events.c.memory.between(bindparam("first"), bindparam("last"))
)
_CITE = evidence.insert()


class SourceMessage(NamedTuple):
    """A row of `MESSAGES`."""

    key: int
    name: str
    speaker: str | None
    at: datetime
    created_at: datetime
    session_name: str


@dataclass(frozen=True, slots=True)
class Said:
    message: SourceMessage
    quote: str
    text: str
    form: Form
    role: str = "user"  # "app" once a reviewer has reworded it

    @property
    def words(self) -> str:
        return self.quote if self.role == "user" else self.text

    @property
    def order(self) -> tuple[datetime, datetime, int]:
        return self.message.at, self.message.created_at, fact_range(self.message.key)[1]


class Ledger:
    """Works under the user's lock. `close` queues the new facts for indexing, all together."""

    def __init__(self, change: Change) -> None:
        self.change = change
        self.counts = Counter[str]()
        self._horizon = Horizon.at(change.now, change.user.retention)
        self._added: list[int] = []

    def close(self, lane: Lane) -> None:
        self.change.queue_indexing(self._added, lane, IndexFacts)

    def enter(self, said: Said) -> MemoryRow:
        """Gives the fact that now holds the statement."""
        connection, user, message = self.change.connection, self.change.user, said.message
        normal = wording_digest(said.text)
        twins = fetch(connection, MemoryRow, _TWINS, {"owner": user.id, "digest": normal})
        twins = self._comparable(twins, message.speaker)
        others = rivals(connection, user, message.speaker, said.words, message.at)
        others = self._comparable(others, message.speaker)
        twins += [other for other in others if relate(wording(other), said.words) == "same"]
        if twin := _repeated(said, twins, others):
            return self._confirm(twin, said, others)
        fact = self._add(said, normal)
        self._link(fact, others)
        return fact

    def place(self, memory: MemoryRow) -> None:
        """Let a memory that the application wrote or edited take part in change."""
        refile_fact(self.change, memory)
        others = rivals(self.change.connection, self.change.user, memory.speaker, wording(memory), memory.at)
        # Metadata that differs may be all that tells two things apart.
        others = [other for other in others if other.meta == memory.meta or "{}" in (other.meta, memory.meta)]
        self._link(memory, self._comparable(others, memory.speaker))

    def supersede(self, older: MemoryRow, newer: MemoryRow) -> None:
        """What repeated the old value after the new one was said is a statement of its own."""
        connection = self.change.connection
        repeats = MESSAGES.add_columns(evidence.c.quote).join(evidence, evidence.c.message == messages.c.key)
        repeats = repeats.where(evidence.c.memory == older.key, messages.c.at >= newer.at)
        later = [
            (row, quote)
            for row, quote in fetch_pairs(
                connection, SourceMessage, repeats.order_by(messages.c.at, messages.c.key)
            )
            if (row.at, row.created_at, row.key) > said_order(newer)
        ]
        for row, _ in later:
            connection.execute(
                evidence.delete().where(evidence.c.memory == older.key, evidence.c.message == row.key)
            )
        replace(self.change, refresh_sources(self.change, older) if later else older, newer)
        self.counts["replacements"] += 1
        for row, quote in later:
            if not is_refused(self.change, wording_digest(quote)):
                self.enter(Said(row, quote, quote, stated_form(quote)))

    def _comparable(self, facts: Sequence[MemoryRow], speaker: str | None) -> list[MemoryRow]:
        kept = [
            fact
            for fact in facts
            if fact.speaker == speaker and fact.status != "withdrawn" and fact.kind != "episodic"
            if not self._horizon.has_passed(fact) and not fact.slot
        ]
        return sorted(kept, key=said_order)

    def _add(self, said: Said, normal: str) -> MemoryRow:
        change, message = self.change, said.message
        span = dict(zip(("first", "last"), fact_range(message.key), strict=True))
        last = change.connection.scalar(_LAST_KEY, span)
        key = span["first"] if last is None else last + 1
        draft = {
            "key": key,
            "text": said.text,
            "quote": None if said.words == said.text else said.quote,
            "kind": "procedural" if said.form == "instruction" else "semantic",
            "form": said.form,
            "role": said.role,
            "speaker": message.speaker,
            "at": message.at,
            "created_at": message.created_at,
            "digest": normal,
            "sources": to_json([{"session_id": message.session_name, "message_id": message.name}]),
        }
        change.add([draft], lane=None)
        cited = {"memory": key, "message": message.key, "quote": said.quote}
        change.connection.execute(_CITE, change.user.owns | cited)
        fact = change.rows([key])[0]
        file_fact(change, fact)
        self._added.append(key)
        self.counts["facts"] += 1
        return fact

    def _confirm(self, fact: MemoryRow, said: Said, others: Sequence[MemoryRow]) -> MemoryRow:
        change, message = self.change, said.message
        cited = change.user.owns | {"memory": fact.key, "message": message.key, "quote": said.quote}
        cite = upsert(change.connection, evidence).on_conflict_do_nothing().returning(evidence.c.memory)
        if change.connection.execute(cite, cited).first() is None:
            return fact
        before, fact = fact, refresh_sources(change, fact)
        if fact.sources != before.sources:
            change.record([fact.key], "confirmed")
            self.counts["evidence"] += 1
        if message.at < fact.at and fact.role == "user":
            fact = change.update(fact, "backdated", at=message.at)
            refile_fact(change, fact)
            self._link(fact, others)
        mark_passages(change, fact)
        return fact

    def _link(self, fact: MemoryRow, others: Sequence[MemoryRow]) -> None:
        """Each fact gives way to the first later one that replaces it, so arrival order has no part."""
        words, order = wording(fact), said_order(fact)
        others = [other for other in others if other.key != fact.key]
        pairs = [
            (fact, other)
            for other in others
            if said_order(other) > order and relate(words, wording(other)) == "replaces"
        ]
        pairs += [
            (other, fact)
            for other in others
            if said_order(other) < order and _holds_until(other, fact.at)
            if relate(wording(other), words) == "replaces"
        ]
        for older, newer in pairs:
            [older] = self.change.rows([older.key])
            successors = self.change.rows([older.replaced_by]) if older.replaced_by else []
            sooner = any(said_order(newer) < said_order(successor) for successor in successors)
            is_open = older.valid_until is None or newer.at < older.valid_until or sooner
            if is_open and not is_refused(self.change, replacement_digest(older, newer)):
                self.supersede(older, newer)


def _holds_until(fact: MemoryRow, moment: datetime) -> bool:
    return fact.valid_until is None or moment <= fact.valid_until


def _repeated(said: Said, twins: Sequence[MemoryRow], others: Sequence[MemoryRow]) -> MemoryRow | None:
    """The twin with no other value between it and the statement."""
    for twin in twins:
        if said_order(twin) <= said.order:
            if twin.valid_until is None or said.message.at < twin.valid_until:
                return twin
        elif not any(
            said.order < said_order(other) < said_order(twin)
            and relate(said.words, wording(other)) == "replaces"
            for other in others
        ):
            return twin
    return None

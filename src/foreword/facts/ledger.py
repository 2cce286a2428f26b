"""Enters a user's statements: each is a new memory, or one more source of the same words."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select

from foreword.facts.speech import SourceMessage
from foreword.forget.echoes import exchange
from foreword.language.heads import Reading
from foreword.language.normal_form import wording_digest
from foreword.language.statements import columns_of
from foreword.store.evidence import refresh_sources
from foreword.store.keys import fact_range
from foreword.store.links import Link, add_links, linked_from, linked_to
from foreword.store.memories import OCCURRENCES, Change, Edits
from foreword.store.order import said_order
from foreword.store.payloads import LinkStatements
from foreword.store.retention import Horizon
from foreword.store.rows import Lane, MemoryRow, Role
from foreword.store.sql import fetch, insert_new, to_json
from foreword.store.tables import events, evidence, memories
from foreword.text.passages import without_stamp

MOST_TWINS = 20
LINK_BATCH = 32

_SAME_WORDS = (
    select(memories)
    .where(memories.c.owner == bindparam("owner"), memories.c.digest == bindparam("digest"))
    .where(memories.c.scope.is_not_distinct_from(bindparam("scope")))
    .order_by(memories.c.at.desc())
    .limit(MOST_TWINS)
)
# Events outlive their memories, so the key of a fact that was deleted is never given out again.
_LAST_KEY = select(func.max(events.c.memory)).where(
    events.c.memory.between(bindparam("first"), bindparam("last"))
)


@dataclass(frozen=True, slots=True)
class Said:
    message: SourceMessage
    quote: str
    reading: Reading | None  # without one, the link job reads it
    text: str | None = None  # a wording that a reviewer accepted in place of the quote
    role: Role = "user"  # "app" once a reviewer has reworded it


class Ledger:
    """Works under the user's lock. `close` queues the new statements for linking, all together."""

    def __init__(self, change: Change) -> None:
        self.change = change
        self.counts = Counter[str]()
        self.to_link: list[int] = []
        self._horizon = Horizon.at(change.now, change.user.retention)

    def close(self, lane: Lane) -> None:
        keys = list(dict.fromkeys(self.to_link))
        for start in range(0, len(keys), LINK_BATCH):
            self.change.queue(LinkStatements(keys=keys[start : start + LINK_BATCH]), lane)

    def enter(self, said: Said) -> MemoryRow:
        """Gives the memory that now holds the statement."""
        repeated = self._repeated(said)
        fact = repeated or self._add(said)
        change, message = self.change, said.message
        cited = change.user.owns | {"memory": fact.key, "message": message.key, "quote": said.quote}
        change.connection.execute(insert_new(evidence), cited)
        self.attach(fact, message.key, said.quote)
        return self._confirm(fact, message) if repeated else fact

    def attach(self, fact: MemoryRow, message: int, quote: str) -> None:
        """Link the passage that holds the quote to its statement, and have the statement linked in turn."""
        own, _ = exchange(self.change.connection, message)
        holding = [passage for passage in own if quote in passage.text]
        for passage in holding:
            is_twin = without_stamp(passage.text) == quote
            add_links(self.change, [Link(passage.key, fact.key, "twin" if is_twin else "states")])
            if (
                is_twin
                and passage.status != "withdrawn" != fact.status
                and passage.valid_until != fact.valid_until
            ):
                standing: Edits = {
                    "status": fact.status,
                    "replaced_by": fact.replaced_by,
                    "valid_until": fact.valid_until,
                }
                self.change.update(passage, "replaced" if fact.valid_until else "restored", **standing)
        self.to_link.append(fact.key)

    def _repeated(self, said: Said) -> MemoryRow | None:
        """The memory with these words, unless something else was said on its subject in between."""
        connection, message = self.change.connection, said.message
        wanted = {"owner": self.change.user.id, "digest": wording_digest(said.text or said.quote)}
        wanted["scope"] = message.scope
        alike = [
            fact
            for fact in fetch(connection, MemoryRow, _SAME_WORDS, wanted)
            if fact.speaker == message.speaker and fact.status != "withdrawn" and fact.kind != "episodic"
            if not (fact.slot or self._horizon.has_passed(fact))
            if fact.category not in OCCURRENCES or fact.at == message.at
            if not linked_from(connection, [fact.key], "context")
        ]
        if before := [fact for fact in alike if said_order(fact) <= said_order(message)]:
            fact = before[0]
            ended = fact.valid_until is not None and fact.valid_until <= message.at
            later = linked_from(connection, [fact.key], "later")
            if not ended and not any(said_order(x) < said_order(message) for x in later):
                return fact
        if after := [fact for fact in alike if fact not in before]:
            fact = min(after, key=said_order)
            earlier = [x for x in linked_to(connection, [fact.key], "later") if x.digest != fact.digest]
            # If what lies between them is not linked yet, the link job parts them again.
            if not any(said_order(x) > said_order(message) for x in earlier):
                return fact
        return None

    def _add(self, said: Said) -> MemoryRow:
        change, message, text = self.change, said.message, said.text or said.quote
        first, last = fact_range(message.key)
        taken = change.connection.scalar(_LAST_KEY, {"first": first, "last": last})
        key = first if taken is None else taken + 1
        draft = {
            "key": key,
            "text": text,
            "quote": said.quote if text != said.quote and said.role == "user" else None,
            "role": said.role,
            "speaker": message.speaker,
            "scope": message.scope,
            "meta": message.meta or "{}",
            "at": message.at,
            "utc_offset": message.utc_offset,
            "created_at": message.created_at,
            "digest": wording_digest(text),
            "sources": to_json([{"session_id": message.session_name, "message_id": message.name}]),
            **columns_of(text, said.reading),
        }
        change.add([draft], lane=None)
        self.counts["facts"] += 1
        return change.rows([key])[0]

    def _confirm(self, before: MemoryRow, message: SourceMessage) -> MemoryRow:
        fact = refresh_sources(self.change, before)
        if fact.sources != before.sources:
            self.change.record([fact.key], "confirmed")
            self.counts["evidence"] += 1
        if message.at < fact.at and fact.role == "user":
            fact = self.change.update(fact, "backdated", at=message.at)
        return fact

"""One statement following another: linking them, and retiring the older where the evidence is plain."""

from sqlalchemy import select

from foreword.facts.ledger import Ledger, Said
from foreword.facts.refusals import is_refused, replacement_digest
from foreword.facts.speech import MESSAGES, SourceMessage
from foreword.forget.echoes import every_copy, wording
from foreword.language.replacement import replaces
from foreword.language.wording import content
from foreword.store.evidence import refresh_sources
from foreword.store.keys import is_loose, passage_range, public_id
from foreword.store.links import SAYS, Link, add_links, linked_to
from foreword.store.memories import Change
from foreword.store.order import said_order
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch, fetch_pairs
from foreword.store.tables import evidence, links, memories, messages
from foreword.store.views import View

NEAREST_VALUES = 8  # of a subject, before a statement and after it


def comparable(one: MemoryRow, other: MemoryRow) -> bool:
    """Metadata that differs may be all that tells two of the application's memories apart."""
    if one.scope and other.scope and one.scope != other.scope:
        return False
    are_written = is_loose(one.key) and is_loose(other.key)
    same_metadata = one.meta == other.meta or "{}" in (one.meta, other.meta) or not are_written
    is_open = other.status != "withdrawn" and other.kind != "episodic" and not other.slot
    return one.key != other.key and one.speaker == other.speaker and same_metadata and is_open


def follow(ledger: Ledger, older: MemoryRow, newer: MemoryRow, strength: float = 1) -> bool:
    """Make `newer` a later word on `older`. False if a person has said that it is not."""
    change = ledger.change
    if is_refused(change, replacement_digest(older, newer)):
        return False
    if not add_links(change, [Link(older.key, newer.key, "later", strength)]):
        return False
    _split_repeats(ledger, older, newer)
    return True


def _split_repeats(ledger: Ledger, older: MemoryRow, newer: MemoryRow) -> None:
    """What repeated the older words after the newer were said is a statement of its own."""
    connection = ledger.change.connection
    repeats = MESSAGES.add_columns(evidence.c.quote).join(evidence, evidence.c.message == messages.c.key)
    cited = fetch_pairs(connection, SourceMessage, repeats.where(evidence.c.memory == older.key))
    later = [(message, quote) for message, quote in cited if said_order(message) > said_order(newer)]
    if not later or (len(later) == len(cited) and older.role == "user"):
        return
    for message, _ in later:
        connection.execute(evidence.delete().filter_by(memory=older.key, message=message.key))
        its_passages = links.c.memory.between(*passage_range(message.key))
        connection.execute(links.delete().where(links.c.other == older.key, its_passages))
    refresh_sources(ledger.change, *ledger.change.rows([older.key]))
    for message, quote in sorted(later, key=lambda pair: said_order(pair[0])):
        ledger.enter(Said(message, quote, None))


def retire(ledger: Ledger, older: MemoryRow, newer: MemoryRow) -> None:
    """Only on real evidence: a rule, a language model's verdict or a person's."""
    change = ledger.change
    if not follow(ledger, older, newer) or newer.scope not in (None, older.scope):
        return  # outside the newer one's scope, the older still holds
    [older] = change.rows([older.key])
    successors = change.rows([older.replaced_by]) if older.replaced_by else []
    is_sooner = any(said_order(newer) < said_order(successor) for successor in successors)
    if older.valid_until is None or newer.at < older.valid_until or is_sooner:
        outdate(change, older, newer)
        ledger.counts["replacements"] += 1


def outdate(change: Change, older: MemoryRow, newer: MemoryRow) -> None:
    """Mark a statement, and the passages that say it and not what replaced it."""
    fresh = content(wording(newer)) - content(wording(older))
    saying = [copy.passage for copy in every_copy(change.connection, older, newer.at)]
    add_links(
        change, (Link(passage.key, older.key, "states") for passage in saying if passage.role != "user")
    )
    stale = {row.key: row for row in (*saying, *linked_to(change.connection, [older.key], "twin"))}
    for memory in (older, *(row for row in stale.values() if not (fresh and fresh <= content(row.text)))):
        went_with_it = memory.status == "outdated" and memory.replaced_by == older.replaced_by
        is_marked = (memory.replaced_by, memory.valid_until) == (newer.key, newer.at)
        if memory.status == "current" or (went_with_it and not is_marked):
            by = {"by": public_id(newer.key)}
            change.update(
                memory, "replaced", by, status="outdated", replaced_by=newer.key, valid_until=newer.at
            )


def restore(change: Change, fact: MemoryRow) -> None:
    """Make an outdated statement current again, with the passages that were marked along with it."""
    saying = [copy.passage for copy in every_copy(change.connection, fact, fact.valid_until or change.now)]
    rows = {row.key: row for row in (fact, *saying, *linked_to(change.connection, [fact.key], *SAYS))}
    for row in rows.values():
        if row.status == "outdated" and row.replaced_by == fact.replaced_by:
            change.update(row, "restored", status="current", replaced_by=None, valid_until=None)


def apply_rules(ledger: Ledger, fact: MemoryRow) -> None:
    """Each value gives way to the first later one that replaces it, so arrival order has no part."""
    if fact.subject is None:
        return
    change = ledger.change
    live = Horizon.at(change.now, change.user.retention).live()
    values = select(memories).filter_by(owner=fact.owner, subject=fact.subject).where(live)
    values = values.where(View.of(fact.scope).holds(memories.c.scope)) if fact.scope else values
    before = values.where(memories.c.at <= fact.at).order_by(memories.c.at.desc(), memories.c.key.desc())
    after = values.where(memories.c.at > fact.at).order_by(memories.c.at, memories.c.key)
    others = [
        row
        for side in (before, after)
        for row in fetch(change.connection, MemoryRow, side.limit(NEAREST_VALUES))
    ]
    for other in sorted((row for row in others if comparable(fact, row)), key=said_order):
        older, newer = sorted((fact, other), key=said_order)
        if replaces(wording(older), wording(newer)):
            retire(ledger, older, newer)
        else:
            follow(ledger, older, newer)

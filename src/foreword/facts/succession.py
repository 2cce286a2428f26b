"""One value giving way to another: marking the old fact and the passages that state it, and undoing that."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile

from sqlalchemy import bindparam, select

from foreword.facts.topics import wording
from foreword.language.change import restates
from foreword.store.keys import REPLY_TURNS, message_of, public_id, turn_range
from foreword.store.memories import Change, Edits
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch, upsert
from foreword.store.tables import evidence, memories, refusals
from foreword.text.digests import digest

LATER_PASSAGES = 300
NORMAL_FORM_VERSION = 1

_EXCHANGE = (
    select(memories)
    .where(memories.c.key.between(bindparam("first"), bindparam("last")), memories.c.form == "passage")
    .order_by(memories.c.key)
)


def said_order(fact: MemoryRow) -> tuple[datetime, datetime, int]:
    """By when it was said. Statements with one date go by when they were received."""
    return fact.at, fact.created_at, fact.key


def replacement_digest(older: MemoryRow, newer: MemoryRow) -> str:
    """Made without keys, so that a refusal still holds in an imported copy."""
    return digest("replacement", older.digest, older.created_at, newer.digest, newer.created_at)


def refuse_digests(change: Change, digests: Sequence[str]) -> None:
    rows = [change.user.owns | {"digest": each, "version": NORMAL_FORM_VERSION} for each in digests]
    change.connection.execute(upsert(change.connection, refusals).on_conflict_do_nothing(), rows)


def is_refused(change: Change, identity: str) -> bool:
    refused = select(refusals).where(refusals.c.owner == change.user.id, refusals.c.digest == identity)
    return change.connection.execute(refused).first() is not None


def replace(change: Change, older: MemoryRow, newer: MemoryRow) -> None:
    marks: Edits = {"status": "outdated", "replaced_by": newer.key, "valid_until": newer.at}
    for memory in (older, *passages_stating(change, older, newer)):
        if memory.status == "current" or memory.replaced_by == older.replaced_by:
            change.update(memory, "replaced", {"by": public_id(newer.key)}, **marks)


def mark_passages(change: Change, fact: MemoryRow) -> None:
    """Mark the passages that came to state a fact after it was replaced."""
    for newer in change.rows([fact.replaced_by] if fact.status == "outdated" and fact.replaced_by else []):
        marks: Edits = {"status": "outdated", "replaced_by": newer.key, "valid_until": fact.valid_until}
        for passage in passages_stating(change, fact, newer):
            if passage.status == "current":
                change.update(passage, "replaced", {"by": public_id(newer.key)}, **marks)


def exchanges(change: Change, fact: MemoryRow) -> Iterator[tuple[MemoryRow, str]]:
    """The passages of each message that states the fact and of the reply to it, with the words quoted."""
    cited = select(evidence.c.message, evidence.c.quote).where(evidence.c.memory == fact.key)
    for message, quote in change.connection.execute(cited).all():
        span = {"first": message, "last": turn_range(message, after=REPLY_TURNS)[1]}
        passages = fetch(change.connection, MemoryRow, _EXCHANGE, span)
        own = [passage for passage in passages if message_of(passage.key) == message]
        for passage in (*own, *takewhile(lambda each: each.role != "user", passages[len(own) :])):
            if passage.role in ("user", "assistant") and passage.status != "withdrawn":
                yield passage, quote


def facts_in(change: Change, passage: MemoryRow) -> Sequence[MemoryRow]:
    """A result shows a passage in place of the facts lifted from it, so its id may stand for theirs."""
    cited = select(evidence).where(evidence.c.message == message_of(passage.key))
    keys = [row.memory for row in change.connection.execute(cited) if row.quote in passage.text]
    return [fact for fact in change.rows(keys) if fact.status != "withdrawn"]


def passages_stating(change: Change, older: MemoryRow, newer: MemoryRow) -> list[MemoryRow]:
    old, new = wording(older), wording(newer)
    found = {
        passage.key: passage
        for passage, quote in exchanges(change, older)
        if (quote in passage.text and new not in passage.text)
        or (passage.role == "assistant" and restates(passage.text, old, new))
    }
    # While the old value held, the assistant may have repeated it from memory in any session.
    meanwhile = select(memories).where(
        memories.c.owner == change.user.id, memories.c.at.between(older.at, newer.at)
    )
    latest = meanwhile.order_by(memories.c.at.desc(), memories.c.key.desc()).limit(LATER_PASSAGES)
    for passage in fetch(change.connection, MemoryRow, latest):
        is_reply = passage.role == "assistant" and passage.status != "withdrawn"
        if is_reply and restates(passage.text, old, new, elsewhere=True):
            found[passage.key] = passage
    return list(found.values())

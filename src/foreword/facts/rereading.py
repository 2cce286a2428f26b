"""Reading a user's messages again, for a store or an export whose facts were found by an older reader.

Such facts may be clauses, and may have been replaced on a guess. They keep their ids, and are widened to
whole quotes. None is deleted, since receipts name them. What a person edited, deleted or undid stays so:
edits and deletions were cut from the passages, which are all that is read.
"""

from collections.abc import Sequence

from sqlalchemy import select

from foreword.engine import Engine
from foreword.facts.extraction import Heard, enter_heard, hear
from foreword.facts.ledger import Ledger
from foreword.facts.speech import Speech, load_speech
from foreword.facts.succession import follow, outdate, restore
from foreword.forget.echoes import wording
from foreword.language.heads import Reader
from foreword.language.replacement import replaces
from foreword.language.statements import whole_quote
from foreword.queue.outcome import Item, Outcome
from foreword.reader import fitted_reader
from foreword.store.evidence import refresh_sources
from foreword.store.links import Link, add_links
from foreword.store.memories import Change
from foreword.store.payloads import Reread, Reweigh
from foreword.store.rows import EvidenceRow, MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import events, evidence, memories, messages
from foreword.store.users import user_by_id

BATCH = 100


def reread(engine: Engine, item: Item[Reread]) -> Outcome:
    assert item.owner is not None
    reader = fitted_reader(engine)
    following = select(messages.c.key).filter_by(owner=item.owner, role="user")
    following = following.where(messages.c.key > item.payload.after).order_by(messages.c.key).limit(BATCH)
    with engine.db.read() as connection:
        if (user := user_by_id(connection, item.owner)) is None:
            return Outcome()
        keys = connection.scalars(following).all()
        speeches = load_speech(connection, user, keys, engine.clock())
        cited = fetch(connection, EvidenceRow, select(evidence).where(among(evidence.c.message, keys)))
    heard = [hear(reader, speech) for speech in speeches]
    wholes = [
        (row, _whole(reader, row, each))
        for each in heard
        for row in cited
        if row.message == each.speech.message.key
    ]
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        ledger = Ledger(Change(connection, user, engine.clock(), "extract"))
        if load_speech(connection, user, keys, engine.clock()) != speeches:
            return Outcome(more=item.payload)
        _widen(ledger, wholes)
        enter_heard(ledger, [each for each in heard if each], item.lane)
        ledger.to_link = [key for key in ledger.to_link if key not in {row.memory for row in cited}]
        ledger.close(item.lane)
        if len(keys) < BATCH:
            ledger.change.queue(Reweigh(), item.lane, once=user.id)
    return Outcome(ledger.counts, Reread(after=keys[-1]) if len(keys) == BATCH else None)


def _whole(reader: Reader, cited: EvidenceRow, heard: Heard) -> str | None:
    """The whole quote around a fact's words. None if they turn out not to be the user's own."""
    speech: Speech = heard.speech
    passages = list(speech.passages.values())
    if not any(cited.quote in passage for passage in passages):
        return cited.quote
    quote = next((each.quote for each in heard.statements if cited.quote in each.quote), None)
    quote = quote or whole_quote(cited.quote, passages, speech.text)
    return None if quote is None or heard.forgets or reader.read(quote).foreign > 0.5 else quote


def _widen(ledger: Ledger, wholes: Sequence[tuple[EvidenceRow, str | None]]) -> None:
    change, connection = ledger.change, ledger.change.connection
    entries: dict[tuple[int, str], MemoryRow] = {}
    for cited, whole in wholes:
        for fact in change.rows([cited.memory]):
            this = evidence.delete().filter_by(memory=fact.key, message=cited.message)
            is_repeat = connection.scalar(
                select(evidence.c.message)
                .filter_by(memory=fact.key)
                .where(evidence.c.message != cited.message)
                .limit(1)
            )
            is_curated = fact.role != "user" or fact.quote or fact.expires_at or fact.meta != "{}"
            if fact.status == "withdrawn":
                continue
            if whole == cited.quote or is_curated:
                ledger.attach(fact, cited.message, cited.quote)
            elif is_repeat:  # this message's whole words are another statement
                connection.execute(this)
                refresh_sources(change, fact)
            elif whole is None:
                change.update(fact, "withdrawn", {"reason": "not the user's own words"}, status="withdrawn")
            else:
                connection.execute(
                    evidence.update().filter_by(memory=fact.key, message=cited.message).values(quote=whole)
                )
                fact = change.update(fact, "requoted", text=whole)  # its digest stays, as refusals name it
                if (entry := entries.setdefault((cited.message, whole), fact)).key == fact.key:
                    ledger.attach(fact, cited.message, whole)
                else:
                    add_links(change, [Link(fact.key, entry.key, "twin")])


def reweigh(engine: Engine, item: Item[Reweigh]) -> Outcome:
    """Once all are whole: keep only the replacements that have real evidence, and have every fact linked."""
    assert item.owner is not None
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        ledger = Ledger(change := Change(connection, user, engine.clock(), "extract"))
        following = select(memories).filter_by(owner=user.id).where(memories.c.key > item.payload.after)
        facts = fetch(
            connection,
            MemoryRow,
            following.where(memories.c.form != "passage").order_by(memories.c.key).limit(BATCH),
        )
        for fact in facts:
            if fact.status == "outdated" and fact.replaced_by and not fact.slot:
                _reweigh(ledger, fact, *change.rows([fact.replaced_by]))
        ledger.to_link += [fact.key for fact in facts]
        ledger.close(item.lane)
    return Outcome(ledger.counts, Reweigh(after=facts[-1].key) if len(facts) == BATCH else None)


def _reweigh(ledger: Ledger, older: MemoryRow, newer: MemoryRow) -> None:
    change = ledger.change
    reviewed = select(events.c.id).filter_by(memory=older.key, action="replaced")
    reviewed = reviewed.where(events.c.actor.in_(("review", "model"))).limit(1)
    follow(ledger, older, newer)
    is_plain = replaces(wording(older), wording(newer)) and newer.status != "withdrawn"
    if is_plain or change.connection.scalar(reviewed):
        outdate(change, older, newer)
    else:
        restore(change, older)

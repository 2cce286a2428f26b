"""The link job: a new statement is indexed, then linked to those on its subject and to its reply."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from math import prod, sqrt

from sqlalchemy import Connection, bindparam, select

from foreword.engine import Engine
from foreword.facts.ledger import LINK_BATCH, Ledger
from foreword.facts.nearest import nearest_statements
from foreword.facts.succession import apply_rules, comparable, follow, outdate
from foreword.facts.withdrawal import forgetting_before, mark_withdrawn
from foreword.forget.echoes import copies, exchange, wording
from foreword.ingest.indexing import index_keys
from foreword.ingest.memories import classify
from foreword.language.heads import Reader
from foreword.language.replacement import are_variants, same_frame
from foreword.language.statements import columns_of, points_back
from foreword.language.wording import content, may_decline, opens_a_correction
from foreword.queue.outcome import Item, Outcome, Result
from foreword.reader import fitted_reader
from foreword.store.keys import REPLY_TURNS, is_loose, message_of, turn_range
from foreword.store.links import Link, add_links
from foreword.store.memories import BY_KEYS, Change
from foreword.store.order import said_order
from foreword.store.payloads import LinkReply, LinkStatements
from foreword.store.pins import SURE
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch
from foreword.store.tables import evidence, memories
from foreword.store.users import user_by_id
from foreword.text.passages import split_sentences

LIKELY = 0.1  # a wrong link costs a few tokens, and a missed one shows a stale statement alone
TERSE_TERMS = 7
MOST_LINKS = 6  # of one statement, to each side
CORRECTS = 0.4  # the chance of a change from which a short statement corrects the user's turn before it
HINT = 0.25  # a link this weak is followed by a prompt, which has room, and not by a search
FAINT = 0.05  # with less of a sign of change, a link needs a surer subject
CORRECTION_TERMS = 6
CORRECTION_WORDS = 14
DECLINES = 0.6
REFUSAL_PASSAGES = 2  # a longer reply does what was asked
REPLY_CHARS = 300

_OF_THE_LAST_TURN = re.compile(r"^no\b|\b(?:it|its|that|actually|instead)\b|[^\x00-\u024f]{4}", re.IGNORECASE)
_ROWS = BY_KEYS.where(memories.c.status != "withdrawn")
_USERS_TURNS = (
    select(memories)
    .where(memories.c.key.between(bindparam("first"), bindparam("last")))
    .where(memories.c.role == "user", memories.c.status != "withdrawn")
    .order_by(memories.c.key)
)


def link_statements(engine: Engine, items: Sequence[Item[LinkStatements]]) -> list[Result]:
    """Indexing comes first, so of two statements that are linked at once, at least one finds the other."""
    reader, sizes = fitted_reader(engine), list(accumulate(len(item.payload.keys) for item in items))
    taken = items[: max(bisect_right(sizes, LINK_BATCH), 1)]
    keys = [key for item in taken for key in item.payload.keys]
    _read_unread(engine, reader, keys)
    indexed, edited = index_keys(engine, keys)
    linked = [_link(engine, reader, item, edited) for item in taken]
    linked[0] = replace(linked[0], handled={**linked[0].handled, "memories": indexed})
    return [*linked, *[None] * (len(items) - len(taken))]


def _link(engine: Engine, reader: Reader, item: Item[LinkStatements], edited: Sequence[int]) -> Outcome:
    assert item.owner is not None
    keys = item.payload.keys
    with engine.db.read() as connection:
        facts = [row for row in fetch(connection, MemoryRow, _ROWS, {"keys": keys}) if row.kind != "episodic"]
        found = [link for fact in facts for link in _on_its_subject(engine, connection, reader, fact)]
        found += [link for fact in facts for link in _corrections(connection, fact)]
        found += [link for fact in facts for link in _reply_links(connection, reader, fact)]
    again = [key for key in keys if key in edited]
    more = LinkStatements(keys=again) if again else None
    if not found and not any(fact.subject for fact in facts):
        return Outcome(more=more)
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        ledger = Ledger(Change(connection, user, engine.clock(), "extract"))
        _store(ledger, found)
        for fact in sorted(fetch(connection, MemoryRow, _ROWS, {"keys": keys}), key=said_order):
            apply_rules(ledger, fact)
        ledger.close(item.lane)
    return Outcome(ledger.counts, more)


def link_reply(engine: Engine, item: Item[LinkReply]) -> Outcome:
    """For a reply that came after the statements which it answers were entered."""
    assert item.owner is not None
    reader = fitted_reader(engine)
    answered = evidence.c.message.between(*turn_range(item.payload.reply, before=REPLY_TURNS))
    stated = select(memories).where(memories.c.key.in_(select(evidence.c.memory).where(answered)))
    with engine.db.read() as connection:
        facts = fetch(connection, MemoryRow, stated)
        found = [link for fact in facts for link in _reply_links(connection, reader, fact)]
        requests = forgetting_before(connection, item.payload.reply)
    if found or requests:
        with engine.db.write(durable=False) as connection:
            if user := user_by_id(connection, item.owner, lock=True):
                _store(Ledger(change := Change(connection, user, engine.clock(), "extract")), found)
                for request in change.rows(requests):
                    mark_withdrawn(change, request, exchange(connection, request.key)[1])
    return Outcome()


def _read_unread(engine: Engine, reader: Reader, keys: Sequence[int]) -> None:
    """Give a category to those that were stored without one, as by an import."""
    with engine.db.read() as connection:
        unread = fetch(connection, MemoryRow, _ROWS.where(memories.c.category.is_(None)), {"keys": keys})
    unread = [row for row in unread if row.kind != "episodic"]
    readings = {row.key: (row.text, reader.read(wording(row))) for row in unread}
    for owner in {row.owner for row in unread}:
        with engine.db.write(durable=False) as connection:
            if (user := user_by_id(connection, owner, lock=True)) is None:
                continue
            change = Change(connection, user, engine.clock(), "extract")
            for row in change.rows([row.key for row in unread if row.owner == owner]):
                text, reading = readings[row.key]
                if row.text != text:
                    continue  # it was edited meanwhile
                if row.role == "app":
                    change.update(row, None, **classify(text, reading, row.kind))
                else:
                    change.update(row, None, **columns_of(wording(row), reading))


def _on_its_subject(
    engine: Engine, connection: Connection, reader: Reader, fact: MemoryRow
) -> Iterator[Link]:
    if fact.slot or fact.category == "event":
        return
    near = nearest_statements(engine, connection, reader, fact)
    weighed = [(other, _strength(fact, other, chance)) for other, chance in near if chance >= LIKELY]
    likely = sorted((pair for pair in weighed if pair[1] >= LIKELY), key=lambda pair: -pair[1])
    earlier = [(other, chance) for other, chance in likely if said_order(other) < said_order(fact)]
    later = [(other, chance) for other, chance in likely if said_order(other) > said_order(fact)]
    yield from (Link(other.key, fact.key, "later", chance) for other, chance in earlier[:MOST_LINKS])
    yield from (Link(fact.key, other.key, "later", chance) for other, chance in later[:MOST_LINKS])


def _strength(one: MemoryRow, other: MemoryRow, same_subject: float) -> float:
    """How likely the later is to update the earlier. People often go on about a subject unchanged."""
    earlier, later = sorted((one, other), key=said_order)
    if are_variants(earlier.text, later.text) or _only_asks_about(later.text, earlier.text):
        return 0
    sizes, worths = (
        [len(content(row.text)) for row in (earlier, later)],
        [row.worth or 1 for row in (earlier, later)],
    )
    if sizes[0] <= TERSE_TERMS and sizes[1] <= 2 * TERSE_TERMS:
        sure = prod(min(worth / SURE, 1) for worth in worths)
        restricts = (earlier.category, later.category) == ("preference", "safety")
        if (later.change or 0) >= CORRECTS or restricts or same_frame(earlier.text, later.text):
            return sqrt(same_subject) * sure
        if later.category not in ("task", "done"):
            needed = LIKELY if (later.change or 0) >= FAINT else HINT
            return min(weak, HINT) if (weak := same_subject * sure / 2) >= needed else 0
    if {earlier.category, later.category} <= {"task", "done"} and max(sizes) <= 2 * TERSE_TERMS:
        return same_subject * prod(worths)
    change = max(later.change or 0, (earlier.change or 0) / 2)
    return same_subject * prod(worths) * change * sqrt(change)


def _only_asks_about(later: str, earlier: str) -> bool:
    """As "I have a new pump. What pressure do my tyres take?" does about the tyres."""
    sentences, subject = split_sentences(later), content(earlier)
    asked = content(" ".join(sentence for sentence in sentences if sentence.endswith("?")))
    told = content(" ".join(sentence for sentence in sentences if not sentence.endswith("?")))
    return bool(told) and len(asked & subject) >= 2 + 2 * len(told & subject)


def _corrections(connection: Connection, fact: MemoryRow) -> Iterator[Link]:
    """ "No, make that Thursday" shares no word with what it corrects, which is the user's turn before it."""
    if is_loose(fact.key):
        return
    first, last = turn_range(fact.key, before=REPLY_TURNS, after=REPLY_TURNS)
    turns: dict[int, list[MemoryRow]] = {}
    for row in fetch(connection, MemoryRow, _USERS_TURNS, {"first": first, "last": last}):
        if row.speaker == fact.speaker:
            turns.setdefault(message_of(row.key), []).append(row)
    own = message_of(fact.key)
    before, after = (
        max((key for key in turns if key < own), default=0),
        min((key for key in turns if key > own), default=0),
    )
    # A turn's last memory is its last statement, if it has any.
    pairs = [(turns[before][-1], fact)] if before else []
    pairs += [(fact, turns[after][-1])] if after and turns.get(own, [fact])[-1].key == fact.key else []
    for earlier, later in pairs:
        if later.subject or said_order(later) < said_order(earlier):
            continue  # it names its own subject, or is dated before the turn that it follows
        if _corrects(earlier, later):
            yield Link(earlier.key, later.key, "later", later.change or 0)
            yield Link(later.key, earlier.key, "context")
        elif earlier.form != "passage" != later.form and points_back(later.text):
            yield Link(later.key, earlier.key, "context", HINT)


def _corrects(earlier: MemoryRow, later: MemoryRow) -> bool:
    is_bare = len(content(later.text)) <= CORRECTION_TERMS and later.text.count(" ") < CORRECTION_WORDS
    needed = CORRECTS if earlier.form != "passage" else 2 * CORRECTS
    # "Started eating fish again" is a short change too, but of something else.
    refers = opens_a_correction(later.text) or _OF_THE_LAST_TURN.search(later.text) is not None
    is_short = is_bare and len(content(earlier.text)) <= 2 * TERSE_TERMS
    return is_short and refers and (later.change or 0) >= needed


def _reply_links(connection: Connection, reader: Reader, fact: MemoryRow) -> Iterator[Link]:
    for copy in copies(connection, fact):
        if copy.passage.role == "assistant":
            yield Link(copy.passage.key, fact.key, "states")
    is_request = fact.category == "instruction" or "you" in fact.text.lower()
    reply = exchange(connection, message_of(fact.key))[1] if fact.role == "user" and is_request else []
    for passage in reply if len(reply) <= REFUSAL_PASSAGES else ():
        opening = passage.text[:REPLY_CHARS]
        if may_decline(opening) and reader.refuses(opening) >= DECLINES:
            yield Link(fact.key, passage.key, "refusal")
            return


def _store(ledger: Ledger, found: Sequence[Link]) -> None:
    change = ledger.change
    rows = {row.key: row for row in change.rows([key for link in found for key in link[:2]])}
    add_links(change, (link for link in found if link.kind != "later"))
    for link in found:
        older, newer = rows.get(link.memory), rows.get(link.other)
        if link.kind == "later" and older and newer and comparable(older, newer):
            follow(ledger, older, newer, link.strength)
    # An echo can come after its statement was replaced.
    for fact in (rows[key] for key in {link.other for link in found if link.kind == "states"} & rows.keys()):
        for newer in change.rows(
            [fact.replaced_by] if fact.status == "outdated" and fact.replaced_by else []
        ):
            outdate(change, fact, newer)

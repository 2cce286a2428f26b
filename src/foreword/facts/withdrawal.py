"""The job behind "forget that": what it refers to leaves prompts and searches, and can be brought back."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, select

from foreword.consolidate.summary import forget_observations
from foreword.engine import Engine
from foreword.facts.nearest import nearest_rows
from foreword.forget.echoes import every_copy, exchange
from foreword.forget.removal import forget_quotes
from foreword.index.embedder import Vectors, unit
from foreword.index.signature import Entry, sign, unpack, word_likeness
from foreword.ingest.indexing import catch_up
from foreword.language.forgetting import WHOLE_CATEGORIES, named_category, named_subject, points_at_something
from foreword.language.heads import Reader
from foreword.language.wording import FIRST_PERSON, content
from foreword.queue.outcome import Item, Outcome
from foreword.reader import fitted_reader
from foreword.store.keys import REPLY_TURNS, message_of, public_id, turn_range
from foreword.store.links import SAYS, Link, add_links, linked_from, linked_to
from foreword.store.memories import Change
from foreword.store.order import said_order
from foreword.store.payloads import Withdraw
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch
from foreword.store.tables import links, memories
from foreword.store.users import user_by_id
from foreword.store.views import View

CANDIDATES = 100
ALIKE = 0.27  # for a subject that is named in other words than it was told in
PASSAGE_ALIKE = 0.36  # there are many more of those to be wrong about
HINTED = 0.12  # added for a rare word or a category that the request names
RARE = 0.5
SUBJECT_LAG = 0.1  # unrelated texts lie nearer under the projection
NEAR_BEST = 0.85

_EVERY_ROLE = ["role:user", "role:assistant"]


def withdraw(engine: Engine, item: Item[Withdraw]) -> Outcome:
    assert item.owner is not None
    reader = fitted_reader(engine)
    if not catch_up(engine, item.owner):
        return Outcome(more=item.payload)
    with engine.db.read() as connection:
        own, _ = exchange(connection, item.payload.request)
        if not own or own[0].status == "withdrawn":
            return Outcome()
        meant = _meant_by(engine, connection, reader, own[0])
    with engine.db.write() as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        change = Change(connection, user, engine.clock(), "user")
        own, reply = exchange(connection, item.payload.request)
        if not own or own[0].status == "withdrawn" or not meant:
            return Outcome()
        gone = _with_copies(change, change.rows([row.key for row in meant]), own[0])
        add_links(
            change, (Link(own[0].key, row.key, "withdrew") for row in gone if row.status != "withdrawn")
        )
        return Outcome({"withdrawals": mark_withdrawn(change, own[0], [*gone, *own, *reply])})


def forgetting_before(connection: Connection, reply: int) -> list[int]:
    """The requests to forget that a reply may answer. It is likely to repeat what they name."""
    near = links.c.memory.between(*turn_range(reply, before=REPLY_TURNS))
    return list(connection.scalars(select(links.c.memory).where(near, links.c.kind == "withdrew").distinct()))


def _meant_by(engine: Engine, connection: Connection, reader: Reader, request: MemoryRow) -> list[MemoryRow]:
    """What holds the words that it names, else what comes nearest to them, else the turn before it."""
    if not content(subject := named_subject(request.text)):
        if before := _turn_before(connection, request):
            return before
        subject = named_subject(request.text, anywhere=True)
    if not (wanted := content(subject)):
        return []
    [signature] = sign(engine.embedder, [Entry(subject, "user", None, request.at)])
    near = nearest_rows(
        engine, connection, request.owner, signature, _EVERY_ROLE, CANDIDATES, View.of(request.scope)
    )
    near = [
        (row, blob)
        for row, blob in near
        if said_order(row) < said_order(request) and row.status != "withdrawn"
        if row.role != "user" or row.speaker == request.speaker
    ]
    rare = {term for term in wanted if reader.heads.subjects.rarity_of(term) >= RARE}
    personal = [(row, blob) for row, blob in near if _is_personal(row)]
    told = [(row, blob) for row, blob in personal if row.form != "passage"]
    # Small talk is full of common words such as "work", and what only the assistant said was not told.
    named = [row for row, _ in (near if rare or len(wanted) > 1 else told) if wanted <= content(row.text)]
    named = named if any(row.role == "user" for row in named) else []
    if any(row.form != "passage" for row in named):
        return named

    def most_alike(candidates: Sequence[tuple[MemoryRow, bytes]], least: float) -> list[MemoryRow]:
        if not candidates:
            return []
        rows, category = [row for row, _ in candidates], named_category(request.text)
        hints = [bool(rare & content(row.text) or (category and row.category == category)) for row in rows]
        fit = _likeness(reader, signature, [blob for _, blob in candidates]) + HINTED * np.array(hints)
        return [row for row, each in zip(rows, fit, strict=True) if each >= max(least, NEAR_BEST * fit.max())]

    if not named and subject in WHOLE_CATEGORIES:
        named = [row for row, _ in told if row.category == named_category(subject)]
    # Something private may have been said in a question, or in words that the heads did not keep.
    meant = [*named, *most_alike(told, ALIKE)] or most_alike(personal, PASSAGE_ALIKE)
    return meant or (_turn_before(connection, request) if points_at_something(request.text) else [])


def _is_personal(row: MemoryRow) -> bool:
    is_about_them = row.form != "passage" or not row.text.isascii() or FIRST_PERSON.search(row.text.lower())
    return row.role == "user" and bool(is_about_them)


def _likeness(reader: Reader, signature: bytes, others: Sequence[bytes]) -> Vectors:
    probe, pool = unpack([signature]), unpack(others)
    by_words = (pool.vectors @ probe.vectors[0] + word_likeness(probe.sketches, pool).mean(axis=0)) / 2
    projection = reader.heads.subjects.projection  # under which "my address" is near "I live at ..."
    by_subject = unit(pool.vectors @ projection) @ unit(probe.vectors[0] @ projection)
    likeness: Vectors = np.maximum(by_words, by_subject - SUBJECT_LAG)
    return likeness


def _turn_before(connection: Connection, request: MemoryRow) -> list[MemoryRow]:
    first, _ = turn_range(request.key, before=REPLY_TURNS)
    earlier = select(memories).where(memories.c.key.between(first, message_of(request.key) - 1))
    rows = fetch(connection, MemoryRow, earlier.filter_by(role="user", speaker=request.speaker))
    last = max((message_of(row.key) for row in rows), default=None)
    return [row for row in rows if message_of(row.key) == last]


def _with_copies(change: Change, meant: Sequence[MemoryRow], request: MemoryRow) -> list[MemoryRow]:
    """The statements, the passages that hold or echo them, and the replies to whole messages that go."""
    connection, keys = change.connection, [row.key for row in meant]
    facts = [row for row in (*meant, *linked_from(connection, keys, "twin")) if row.form != "passage"]
    corrections = linked_to(connection, [fact.key for fact in facts], "context")
    # That one turn corrects another is a guess, too weak to take a word on safety along with another subject.
    is_on_safety = any(fact.category == "safety" for fact in facts)
    facts += [row for row in corrections if is_on_safety or row.category != "safety"]
    twins = linked_to(connection, [fact.key for fact in facts], "twin")
    saying = [copy.passage for fact in facts for copy in every_copy(connection, fact, request.at)]
    whole = {message_of(row.key) for row in (*meant, *twins) if row.form == "passage" and row.role == "user"}
    replies = [passage for message in whole for passage in exchange(connection, message)[1]]
    rows = [*meant, *facts, *saying, *replies, *linked_to(connection, [fact.key for fact in facts], *SAYS)]
    return [row for row in rows if said_order(row) < said_order(request)]


def mark_withdrawn(change: Change, request: MemoryRow, rows: Sequence[MemoryRow]) -> int:
    gone = {row.key: row for row in rows if row.status != "withdrawn"}
    for row in gone.values():
        change.update(row, "withdrawn", {"by": public_id(request.key)}, status="withdrawn")
    turns = {message_of(key) for key, row in gone.items() if row.form == "passage"}
    forget_observations(change, turns)
    forget_quotes(change, [public_id(key) for key in gone])
    return len(gone)

"""Finds the few stored facts that a statement could bear on, however many the user has."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Connection, Select, bindparam, select, union_all

from foreword.language.change import topic
from foreword.language.frames import read_frame
from foreword.store.memories import Change
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch
from foreword.store.tables import memories, topics
from foreword.store.users import User
from foreword.text.digests import digest

MOST_TERMS = 6
NEAREST = 8  # for each term, before the statement and after it

_FILE = topics.insert()


def wording(fact: MemoryRow) -> str:
    """Facts are compared by the user's own words, never by a paraphrase."""
    return fact.quote or fact.text


def file_fact(change: Change, fact: MemoryRow) -> None:
    user, words = change.user, wording(fact)
    terms = {*_terms(user, fact.speaker, topic(words)), *_terms(user, fact.speaker, _subject(words))}
    common = {"tenant": user.tenant, "memory": fact.key, "at": fact.at}
    change.connection.execute(_FILE, [common | {"term": term} for term in terms])


def refile_fact(change: Change, fact: MemoryRow) -> None:
    change.connection.execute(topics.delete().where(topics.c.memory == fact.key))
    file_fact(change, fact)


def rivals(
    connection: Connection, user: User, speaker: str | None, words: str, at: datetime
) -> list[MemoryRow]:
    """The speaker's facts that these words could repeat, replace or be replaced by."""
    frame = read_frame(words)
    if not frame.lasting or (frame.compound and not frame.attribute):
        return []
    return _nearest(connection, _terms(user, speaker, _subject(words) or topic(words)), at)


def related(
    connection: Connection, user: User, speaker: str | None, words: str, at: datetime
) -> list[MemoryRow]:
    """The speaker's facts that share a topic with these words."""
    return _nearest(connection, _terms(user, speaker, topic(words)), at)


def _subject(words: str) -> list[str]:
    """The whole subject as one term, which stays rare where each of its words is common."""
    subject = read_frame(words).subject
    return [" ".join(sorted(subject))] if subject else []


def _terms(user: User, speaker: str | None, words: Collection[str]) -> list[int]:
    """Those with the lowest digests, so that statements which are alike keep the same ones."""
    return sorted(int(digest(user.id, speaker, word), 16) >> 65 for word in words)[:MOST_TERMS]


def _nearest(connection: Connection, terms: list[int], at: datetime) -> list[MemoryRow]:
    values = {f"term{number}": term for number, term in enumerate(terms)}
    return fetch(connection, MemoryRow, _lookup(len(terms)), values | {"at": at})


@cache
def _lookup(count: int) -> Select[*tuple[Any, ...]]:
    sides = (
        (topics.c.at <= bindparam("at"), (topics.c.at.desc(), topics.c.memory.desc())),
        (topics.c.at > bindparam("at"), (topics.c.at, topics.c.memory)),
    )
    nearest = [
        select(topics.c.memory).where(topics.c.term == bindparam(f"term{number}"), side).order_by(*order)
        for number in range(count)
        for side, order in sides
    ]
    keys = union_all(*(select(each.limit(NEAREST).subquery().c.memory) for each in nearest))
    return select(memories).where(memories.c.key.in_(keys))

"""Where else a statement's words stand: in its own passages, and in replies that say it back."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from foreword.language.wording import echoing
from foreword.store.keys import REPLY_TURNS, message_of, turn_range
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import evidence, memories

LATER_MEMORIES = 300  # that are searched for echoes in other exchanges

_PASSAGES = (
    select(memories)
    .where(memories.c.key.between(bindparam("first"), bindparam("last")), memories.c.form == "passage")
    .order_by(memories.c.key)
)
_CITED = select(evidence.c.message, evidence.c.quote).where(evidence.c.memory == bindparam("fact"))


class Copy(NamedTuple):
    passage: MemoryRow
    words: list[str]  # the part of it that says the statement

    @property
    def rest(self) -> str:
        rest = self.passage.text
        for words in self.words:
            rest = rest.replace(words, "")
        return rest.strip()


def wording(fact: MemoryRow) -> str:
    """Statements are compared by the user's own words, never by a paraphrase."""
    return fact.quote or fact.text


def exchange(connection: Connection, message: int) -> tuple[list[MemoryRow], list[MemoryRow]]:
    """A message's passages, and the assistant's up to the user's next words, past any tool calls."""
    first, last = turn_range(message, after=REPLY_TURNS)
    passages = fetch(connection, MemoryRow, _PASSAGES, {"first": first, "last": last})
    own = [passage for passage in passages if message_of(passage.key) == message]
    reply = takewhile(lambda passage: passage.role not in ("user", "agent"), passages[len(own) :])
    return own, [passage for passage in reply if passage.role == "assistant"]


def statements_in(connection: Connection, passage: MemoryRow) -> list[MemoryRow]:
    """A result shows a passage in place of the statements within it, so its id may stand for theirs."""
    cited = select(evidence.c.memory, evidence.c.quote).filter_by(message=message_of(passage.key))
    keys = [key for key, quote in connection.execute(cited) if quote in passage.text]
    standing = select(memories).where(among(memories.c.key, keys), memories.c.status != "withdrawn")
    return fetch(connection, MemoryRow, standing)


def copies(connection: Connection, fact: MemoryRow, only: int | None = None) -> list[Copy]:
    """In the exchanges in which the user said it, or `only` in that of one memory."""
    found: dict[int, Copy] = {}
    for message, quote in connection.execute(_CITED, {"fact": fact.key}).all():
        if only is not None and message != message_of(only):
            continue
        own, reply = exchange(connection, message)
        for passage in (*own, *reply):
            if quote in passage.text:
                found[passage.key] = Copy(passage, [quote])
            elif passage in reply and (words := echoing(passage.text, quote)):
                found[passage.key] = Copy(passage, words)
    return list(found.values())


def later_echoes(connection: Connection, fact: MemoryRow, until: datetime) -> Iterator[Copy]:
    """While it held, the assistant may have repeated it from memory in any session of its scope."""
    meanwhile = select(memories).where(memories.c.owner == fact.owner, memories.c.at.between(fact.at, until))
    meanwhile = meanwhile.filter_by(scope=fact.scope) if fact.scope else meanwhile
    latest = meanwhile.order_by(memories.c.at.desc(), memories.c.key.desc()).limit(LATER_MEMORIES)
    for passage in fetch(connection, MemoryRow, latest):
        if passage.role == "assistant" and (words := echoing(passage.text, wording(fact), elsewhere=True)):
            yield Copy(passage, words)


def every_copy(connection: Connection, fact: MemoryRow, until: datetime) -> list[Copy]:
    found = [*later_echoes(connection, fact, until), *copies(connection, fact)]
    return list({copy.passage.key: copy for copy in found}.values())

"""The rows in which the gateway notes each turn that it stores. They hold digests, and outlive erasure."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, exists, select

from foreword.gateway.marks import Marker
from foreword.providers.base import Json
from foreword.store.keys import IS_MEMORY_OF_MESSAGE, session_range
from foreword.store.sql import among, fetch, fetch_one
from foreword.store.tables import memories, messages, turns

LOOK_BACK = 2_000  # turns of a session that are compared, beyond as many as the history has
STEP = 200  # a long history is stored in transactions that end at multiples of this


class Noted(NamedTuple):
    id: int
    message: int
    mark: int
    position: int
    is_reply: bool
    live: bool
    twins: int


class Original(NamedTuple):
    """A turn as it was first stored, and what has become of it."""

    id: int
    mark: int
    chain: int
    live: bool
    role: str | None  # this and the rest are None once the message is deleted
    content: str | None
    digest: str | None
    at: datetime | None
    withdrawn: bool

    @property
    def is_erased(self) -> bool:
        return self.digest is None or self.withdrawn

    @property
    def message(self) -> Json:
        return {"role": self.role, "content": orjson.loads(self.content or '""')}

    def is_intact(self, marker: Marker) -> bool:
        turn = None if self.is_erased else marker.turn(self.message)
        return turn is not None and turn.mark == self.mark


_NOTED = select(*turns.c[Noted._fields])
_IN_SPAN = turns.c.message.between(bindparam("first"), bindparam("last"))
_OF_SESSION = _NOTED.where(_IN_SPAN).order_by(turns.c.message.desc()).limit(bindparam("limit"))
_STANDING = select(turns.c.message).where(turns.c.message.is_not(None)).limit(2)
_BY_CHAIN = _STANDING.where(turns.c.chain == bindparam("digest")).order_by(
    turns.c.tip.desc(), turns.c.id.desc()
)
_BY_MARK = _STANDING.where(turns.c.mark == bindparam("digest")).order_by(turns.c.id.desc())
_UNFINISHED = _STANDING.where(among(turns.c.chain, "digests"), turns.c.tip, ~turns.c.live)
_ORIGINAL = select(
    *turns.c["id", "mark", "chain", "live"],
    *messages.c["role", "content", "digest", "at"],
    exists().where(IS_MEMORY_OF_MESSAGE, memories.c.status == "withdrawn").label("withdrawn"),
).outerjoin(messages, messages.c.key == turns.c.message)
_LATEST_ORIGINAL = _ORIGINAL.where(turns.c.mark == bindparam("mark")).order_by(turns.c.id.desc()).limit(1)
_ORIGINALS = _ORIGINAL.where(_IN_SPAN)
_REQUEST = select(turns.c.id).join(messages).where(_IN_SPAN, messages.c.step == "request").limit(1)


def latest_turns(connection: Connection, session: int, count: int) -> list[Noted]:
    """Oldest first."""
    first, last = session_range(session)
    return fetch(connection, Noted, _OF_SESSION, {"first": first, "last": last, "limit": count})[::-1]


def messages_with_chain(connection: Connection, chain: int) -> Iterable[int]:
    """The keys of two at most: those that end their sessions, and then the latest."""
    return connection.scalars(_BY_CHAIN, {"digest": chain}).all()


def unfinished(connection: Connection, chains: Sequence[int]) -> Iterable[int]:
    """The keys of two messages at most that end their sessions where a step of this history ends."""
    return connection.scalars(_UNFINISHED, {"digests": list(chains[STEP - 1 :: STEP])}).all()


def messages_with_mark(connection: Connection, mark: int) -> Iterable[int]:
    """The keys of the latest two."""
    return connection.scalars(_BY_MARK, {"digest": mark}).all()


def latest_original(connection: Connection, mark: int) -> Original | None:
    """Only the latest counts, so words that were erased and then said anew are remembered."""
    return fetch_one(connection, Original, _LATEST_ORIGINAL, {"mark": mark})


def has_request(connection: Connection, first: int, last: int) -> bool:
    """Whether the user speaks in these messages, which a tool's result does not count as."""
    return connection.scalar(_REQUEST, {"first": first, "last": last}) is not None


def originals(connection: Connection, first: int, last: int) -> list[Original]:
    return fetch(connection, Original, _ORIGINALS, {"first": first, "last": last})

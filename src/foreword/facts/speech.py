"""What is left of a user's own words in their messages: the live passages, and nothing that was removed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, select

from foreword.store.keys import IS_PASSAGE_OF_MESSAGE, message_of
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch, fetch_pairs
from foreword.store.tables import memories, messages, sessions
from foreword.store.users import User
from foreword.text.content import said

MESSAGES = select(
    *messages.c["key", "name", "speaker", "at", "utc_offset", "created_at", "meta"],
    sessions.c.scope,
    sessions.c.name.label("session_name"),
).join_from(messages, sessions, sessions.c.id == messages.c.session)

_WANTED = among(messages.c.key, "keys")
_MESSAGES = MESSAGES.add_columns(messages.c.content).where(_WANTED).order_by(messages.c.key)
_PASSAGES = (
    select(memories)
    .join(messages, IS_PASSAGE_OF_MESSAGE)
    .where(_WANTED, memories.c.role == "user", memories.c.status != "withdrawn")
)


class SourceMessage(NamedTuple):
    """A row of `MESSAGES`."""

    key: int
    name: str
    speaker: str | None
    at: datetime
    utc_offset: int
    created_at: datetime
    meta: str | None
    scope: str | None
    session_name: str


@dataclass(frozen=True)
class Speech:
    message: SourceMessage
    content: str
    passages: dict[int, str]  # by key, in order

    @cached_property
    def text(self) -> str:
        """With the message's own line breaks while it is whole, since they mark code and quotations."""
        joined = "\n".join(self.passages.values())
        if len(self.passages) == 1:
            return joined
        sent = said(orjson.loads(self.content))
        return sent if "".join(sent.split()) == "".join(joined.split()) else joined


def load_speech(connection: Connection, user: User, keys: Sequence[int], now: datetime) -> list[Speech]:
    return load_speech_of_all(connection, [user], keys, now)


def load_speech_of_all(
    connection: Connection, users: Sequence[User], keys: Sequence[int], now: datetime
) -> list[Speech]:
    horizons = {user.id: Horizon.at(now, user.retention) for user in users}
    passages = defaultdict[int, dict[int, str]](dict)
    for passage in sorted(fetch(connection, MemoryRow, _PASSAGES, {"keys": keys}), key=lambda row: row.key):
        if passage.owner in horizons and not horizons[passage.owner].has_passed(passage):
            passages[message_of(passage.key)][passage.key] = passage.text
    found = fetch_pairs(connection, SourceMessage, _MESSAGES, {"keys": list(passages)})
    return [Speech(message, content, passages[message.key]) for message, content in found]

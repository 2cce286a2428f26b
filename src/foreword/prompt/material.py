"""Loading the lines and messages that a layout names, without whatever has expired."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, exists, select

from foreword.store.keys import TURN
from foreword.store.lines import Line
from foreword.store.retention import Horizon
from foreword.store.sql import Row, among
from foreword.store.tables import lines, memories, messages
from foreword.store.users import User
from foreword.text.content import Content, blanked, unquoted

MAX_MESSAGES = 1_000  # in one prompt

_LINES = (
    select(*lines.c["id", "text", "memory", "version", "session", "observation"], memories.c.version)
    .outerjoin(memories, memories.c.key == lines.c.memory)
    .where(among(lines.c.id, "ids"))
)
_CORRECTED = exists().where(
    memories.c.key.between(messages.c.key, messages.c.key + (TURN - 1)), memories.c.role == "app"
)
_MESSAGES = (
    select(*messages.c["key", "step", "speaker", "tokens", "content"], _CORRECTED)
    .where(messages.c.key.between(bindparam("first"), bindparam("last")), messages.c.step != "system")
    .order_by(messages.c.key.desc())
)
_LATEST = _MESSAGES.limit(MAX_MESSAGES + 1)
_LATEST_REQUEST = _MESSAGES.where(messages.c.step == "request").limit(1)


class Message(NamedTuple):
    key: int
    step: str
    speaker: str | None
    tokens: int
    content: Content
    corrected: bool  # one of its memories was edited, and now says what the turn does not


@dataclass
class Material:
    connection: Connection
    user: User
    now: datetime
    lines: dict[int, Line] = field(default_factory=dict)  # an id that is absent was erased, or has expired
    changed: set[int] = field(default_factory=set)  # lines whose memory was since edited or replaced
    new: list[Line] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.horizon = Horizon.at(self.now, self.user.retention)
        self._may_hide = self.horizon.may_hide(self.connection, self.user)

    def load_lines(self, ids: Sequence[int]) -> None:
        if not ids:
            return
        loaded = []
        for *columns, version_now in self.connection.execute(_LINES, {"ids": ids}).all():
            loaded.append(line := Line._make(columns))
            if line.version != version_now:
                self.changed.add(line.id)
        self.lines |= {line.id: line for line in (self._unexpired(loaded) if self._may_hide else loaded)}

    def add(self, line: Line) -> int:
        if line.id not in self.lines:
            self.lines[line.id] = line
            self.new.append(line)
        return line.id

    def holds(self, id: int) -> bool:
        return id in self.lines and id not in self.changed

    def messages(self, first: int, last: int, *, latest_request: bool = False) -> list[Message]:
        """Oldest first. One more than a prompt may hold is a sign that there are too many."""
        statement = _LATEST_REQUEST if latest_request else _LATEST
        rows: Sequence[Row] = self.connection.execute(statement, {"first": first, "last": last}).all()
        found = [
            Message(key, step, name, tokens, orjson.loads(text), corrected)
            for key, step, name, tokens, text, corrected in rows
        ]
        if self._may_hide:
            keys = [message.key for message in found]
            quoting = self.horizon.quoting_expired(self.connection, keys)
            found = [m._replace(content=unquoted(m.content)) if m.key in quoting else m for m in found]
            lapsed = self.horizon.lapsed_among(self.connection, keys)
            found = [
                m._replace(speaker=None, content=blanked(m.content)) if m.key in lapsed else m for m in found
            ]
        return found[::-1]

    def _unexpired(self, loaded: list[Line]) -> list[Line]:
        shown = among(memories.c.key, [line.memory for line in loaded if line.memory is not None])
        expired = set(self.connection.scalars(select(memories.c.key).where(shown, ~self.horizon.live())))
        cites = {line.id: orjson.loads(line.observation)["cites"] for line in loaded if line.observation}
        touched = self.horizon.touched_among(
            self.connection, [key for keys in cites.values() for key in keys]
        )
        return [
            line
            for line in loaded
            if line.memory not in expired and touched.isdisjoint(cites.get(line.id, ()))
        ]

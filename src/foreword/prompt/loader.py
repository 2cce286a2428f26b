"""Loading the lines and messages that a layout names, without whatever has expired."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Connection, bindparam, exists, select

from foreword.forget.cutting import without_expired
from foreword.prompt.frames import Frame, frame_tokens, line_tokens
from foreword.prompt.stored import StoredMessage
from foreword.store.keys import IS_MEMORY_OF_MESSAGE
from foreword.store.lines import Line
from foreword.store.retention import Horizon
from foreword.store.sql import among
from foreword.store.tables import lines, memories, messages
from foreword.store.users import User
from foreword.text.content import blanked

MAX_MESSAGES = 1_000  # in one prompt

_LINES = (
    select(*lines.c["id", "text", "memory", "version", "session", "observation"], memories.c.version)
    .outerjoin(memories, memories.c.key == lines.c.memory)
    .where(among(lines.c.id, "ids"))
)
_CORRECTED = exists().where(IS_MEMORY_OF_MESSAGE, memories.c.role == "app")
_MESSAGES = (
    select(*messages.c["key", "step", "speaker", "tokens", "content"], _CORRECTED)
    .where(messages.c.key.between(bindparam("first"), bindparam("last")), messages.c.step != "system")
    .order_by(messages.c.key.desc())
)
_LATEST = _MESSAGES.limit(MAX_MESSAGES + 1)
_LATEST_REQUEST = _MESSAGES.where(messages.c.step == "request").limit(1)


@dataclass
class Loader:
    connection: Connection
    user: User
    now: datetime
    collections: Sequence[User] = ()  # that the request names
    lines: dict[int, Line] = field(default_factory=dict)  # an id that is absent was erased, or has expired
    changed: set[int] = field(default_factory=set)  # lines whose memory was since edited or replaced
    new: list[Line] = field(default_factory=list)  # added since loading, and not yet stored
    _tokens: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.horizon = Horizon.at(self.now, self.user.retention)
        self._may_hide = self.horizon.may_hide(self.connection, self.user, shared=True)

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

    def is_current(self, id: int) -> bool:
        """Whether the line may be shown again as it is."""
        return id in self.lines and id not in self.changed

    def tokens(self, id: int) -> int:
        if id not in self._tokens:
            self._tokens[id] = line_tokens(self.lines[id].text) if id in self.lines else 0
        return self._tokens[id]

    def block_tokens(self, frame: Frame, ids: Sequence[int]) -> int:
        return frame_tokens(frame) + sum(map(self.tokens, ids)) if ids else 0

    def texts(self) -> dict[int, str]:
        return {id: line.text for id, line in self.lines.items()}

    def messages(self, first: int, last: int, *, latest_request: bool = False) -> list[StoredMessage]:
        """Oldest first. One more than a prompt may hold is a sign that there are too many."""
        statement = _LATEST_REQUEST if latest_request else _LATEST
        rows: Sequence[Sequence[Any]] = self.connection.execute(
            statement, {"first": first, "last": last}
        ).all()
        found = [
            StoredMessage(key, step, name, tokens, orjson.loads(text), corrected, len(text))
            for key, step, name, tokens, text, corrected in rows
        ]
        if self._may_hide:
            keys = [message.key for message in found]
            shown = without_expired(
                self.connection, self.user, self.horizon, {m.key: m.content for m in found}
            )
            found = [m if shown[m.key] is m.content else replace(m, content=shown[m.key]) for m in found]
            lapsed = self.horizon.lapsed_among(self.connection, keys)
            found = [
                replace(m, speaker=None, content=blanked(m.content), size=0) if m.key in lapsed else m
                for m in found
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

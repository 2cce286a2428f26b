"""What counts as expired. Reads leave it out at once; the expiry job deletes it later."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, CompoundSelect, Connection, and_, bindparam, exists, or_, select, union

from foreword.store.keys import IS_MEMORY_OF_MESSAGE, IS_PASSAGE_OF_MESSAGE
from foreword.store.policy import Retention
from foreword.store.rows import MemoryRow
from foreword.store.sql import among
from foreword.store.tables import evidence, memories, messages, users
from foreword.store.users import User

_QUOTED_ID = re.compile(r"mem_([0-7][0-9a-f]{15})")
_DUE = select(memories.c.key).where(memories.c.expires_at <= bindparam("now"))
_OWN_DUE = _DUE.where(memories.c.owner == bindparam("owner"))
_COLLECTIONS = select(users.c.id).where(
    users.c.tenant == bindparam("tenant"), users.c.collection.is_not(None)
)
_ANY_DUE = _OWN_DUE.limit(1)
_ANY_DUE_OR_SHARED = _OWN_DUE.union_all(_DUE.where(memories.c.owner.in_(_COLLECTIONS))).limit(1)


@dataclass(frozen=True, slots=True)
class Horizon:
    now: datetime
    unused_since: dict[str, datetime]  # by tier
    received_by: datetime | None

    @classmethod
    def at(cls, now: datetime, retention: Retention) -> "Horizon":
        days = {
            "recent": retention.recent_days,
            "consolidated": retention.consolidated_days,
            "archived": retention.archived_days,
        }
        cutoffs = {tier: now - timedelta(count) for tier, count in days.items() if count}
        return cls(now, cutoffs, now - timedelta(retention.max_age_days) if retention.max_age_days else None)

    def has_passed(self, memory: MemoryRow) -> bool:
        """Whether a loaded memory has expired. Checking here, not in SQL, lets requests reuse statements."""
        if memory.expires_at is not None and memory.expires_at <= self.now:
            return True
        cutoff = self.unused_since.get(memory.tier) if self.unused_since else None
        return memory.collection is None and (  # a user's horizons are for their own memories
            (cutoff is not None and memory.used_at <= cutoff)
            or (self.received_by is not None and memory.created_at <= self.received_by)
        )

    def clauses(self) -> list[ColumnElement[bool]]:
        """The same rules as `has_passed`, as one SQL condition for each. Every one has an index."""
        found = [and_(memories.c.expires_at.is_not(None), memories.c.expires_at <= self.now)]
        own = memories.c.collection.is_(None)
        for tier, cutoff in self.unused_since.items():
            found.append(and_(memories.c.tier == tier, memories.c.used_at <= cutoff, own))
        if self.received_by:
            found.append(and_(memories.c.created_at <= self.received_by, own))
        return found

    def live(self) -> ColumnElement[bool]:
        return ~or_(*self.clauses())

    def expired_keys(self, owner: int, limit: int | None = None) -> CompoundSelect[int]:
        """At most `limit` for each way to expire."""
        ways = [
            select(memories.c.key).where(memories.c.owner == owner, c).limit(limit) for c in self.clauses()
        ]
        return union(*(select(way.subquery().c.key) for way in ways))

    def uncited(self) -> ColumnElement[bool]:
        """Messages that no live memory cites."""
        facts = and_(evidence.c.message == messages.c.key, memories.c.key == evidence.c.memory)
        return ~exists().where(IS_PASSAGE_OF_MESSAGE, self.live()) & ~exists().where(facts, self.live())

    def lapsed(self) -> ColumnElement[bool]:
        """Messages that are due to be blanked."""
        had_memories = exists().where(IS_MEMORY_OF_MESSAGE)
        cutoffs = [cutoff for cutoff in (self.unused_since.get("recent"), self.received_by) if cutoff]
        old = [messages.c.created_at <= cutoff for cutoff in cutoffs]  # an image alone makes no memory
        return and_(messages.c.digest.is_not(None), or_(had_memories, *old), self.uncited())

    def may_hide(self, connection: Connection, user: User, *, shared: bool = False) -> bool:
        """Whether any of the user's data might have expired, or with `shared` any collection's.

        It is cheap, and spares most reads a filter.
        """
        if self.unused_since or self.received_by:
            return True
        wanted = {"owner": user.id, "tenant": user.tenant, "now": self.now}
        return connection.scalar(_ANY_DUE_OR_SHARED if shared else _ANY_DUE, wanted) is not None

    def touched_among(self, connection: Connection, keys: Sequence[int]) -> set[int]:
        """Those of the messages that have an expired passage."""
        touched = exists().where(IS_PASSAGE_OF_MESSAGE, ~self.live())
        return set(connection.scalars(select(messages.c.key).where(among(messages.c.key, keys), touched)))

    def quoting_expired(self, connection: Connection, keys: Sequence[int]) -> set[int]:
        """Those of the messages in which a memory tool's result names an expired memory."""
        quoting = select(messages.c.key, messages.c.content).where(
            among(messages.c.key, keys), messages.c.quotes_memory.is_not(None)
        )
        named = [
            (key, int(id, 16)) for key, text in connection.execute(quoting) for id in _QUOTED_ID.findall(text)
        ]
        quoted = select(memories.c.key).where(among(memories.c.key, [memory for _, memory in named]))
        expired = set(connection.scalars(quoted.where(~self.live()))) if named else set()
        return {key for key, memory in named if memory in expired}

    def lapsed_among(self, connection: Connection, keys: Sequence[int]) -> set[int]:
        return set(
            connection.scalars(select(messages.c.key).where(among(messages.c.key, keys), self.lapsed()))
        )

"""The expire job: delete what reads already leave out."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from foreword.engine import Engine
from foreword.forget.cutting import cut_from_transcript
from foreword.forget.removal import blank_messages, remove_memories
from foreword.queue.outcome import Item, Outcome
from foreword.store.keys import is_loose, message_of, public_id
from foreword.store.memories import Change
from foreword.store.payloads import ExpireUser
from foreword.store.retention import Horizon
from foreword.store.sql import among
from foreword.store.tables import evidence, messages
from foreword.store.users import User, user_by_id

BATCH = 500


def has_expiry_work(connection: Connection, user: User, now: datetime) -> bool:
    return Horizon.at(now, user.retention).may_hide(connection, user)


def plan_expiry(connection: Connection, user: User, now: datetime) -> Iterator[dict[str, Any]]:
    for key in connection.scalars(Horizon.at(now, user.retention).expired_keys(user.id)):
        yield {"action": "expire", "memory_id": public_id(key)}


def expire_user(engine: Engine, item: Item[ExpireUser]) -> Outcome:
    """First the memories, then the messages that never made one."""
    assert item.owner is not None
    now = engine.clock()
    with engine.db.write() as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        change, horizon = Change(connection, user, now, "expire"), Horizon.at(now, user.retention)
        if keys := connection.scalars(horizon.expired_keys(user.id, BATCH)).all():
            cited = {message_of(key) for key in keys if not is_loose(key)}
            cited.update(connection.scalars(select(evidence.c.message).where(among(evidence.c.memory, keys))))
            expired = change.rows(keys)
            for fact in expired:  # its words may stand in a message that other memories keep alive
                if fact.form != "passage" and fact.expires_at and fact.expires_at <= now:
                    cited |= cut_from_transcript(change, fact)
            remove_memories(change, expired, "expired")
            blanked = blank_uncited(change, cited)
            return Outcome({"memories": len(keys), "messages": blanked}, item.payload)
        if not (horizon.unused_since or horizon.received_by):
            return Outcome()
        mine = select(messages.c.key).where(messages.c.owner == user.id, messages.c.key > item.payload.after)
        batch = connection.scalars(mine.order_by(messages.c.key).limit(10 * BATCH)).all()
        lapsed = horizon.lapsed_among(connection, batch)
        blank_messages(change, list(lapsed))
    return Outcome(
        {"messages": len(lapsed)}, ExpireUser(after=batch[-1]) if len(batch) == 10 * BATCH else None
    )


def blank_uncited(change: Change, keys: set[int]) -> int:
    """Blank those of the messages that nothing live cites. Gives how many."""
    uncited = Horizon.at(change.now, change.user.retention).uncited()
    statement = select(messages.c.key).where(
        among(messages.c.key, list(keys)), messages.c.digest.is_not(None), uncited
    )
    blank = change.connection.scalars(statement).all()
    blank_messages(change, blank)
    return len(blank)

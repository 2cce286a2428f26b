"""The consolidate job: memories move between tiers by how useful they have proved.

A memory does not bounce between tiers: promotion counts only the uses inside the window, and demotion needs a
whole window with none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, select

from foreword.contracts.fields import Tier
from foreword.engine import Engine
from foreword.queue.outcome import Item, Outcome
from foreword.store.keys import public_id
from foreword.store.memories import Change
from foreword.store.payloads import ConsolidateUser
from foreword.store.pins import STANDING_FORMS, pin_of
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow, UseRow
from foreword.store.sql import among, fetch
from foreword.store.tables import memories, uses
from foreword.store.users import User, user_by_id

PROMOTION_SESSIONS = 3
PROMOTION_UTILITY = 0.25
WINDOW = timedelta(days=60)
HALF_LIFE = timedelta(days=30)
ARCHIVE_AFTER = timedelta(days=30)
BATCH = 1_000

_MOVE = memories.update().where(memories.c.key == bindparam("moved"))


@dataclass(frozen=True)
class Move:
    memory: MemoryRow
    tier: Tier
    figures: dict[str, Any]


def plan_moves(connection: Connection, user: User, now: datetime) -> Iterator[dict[str, Any]]:
    after = -1
    while not user.collection and (batch := _batch(connection, user, after, now)):
        after = batch[-1].key
        for move in _moves(connection, batch, now):
            yield {"action": f"to_{move.tier}", "memory_id": public_id(move.memory.key), **move.figures}


def consolidate_user(engine: Engine, item: Item[ConsolidateUser]) -> Outcome:
    assert item.owner is not None
    now = engine.clock()
    with engine.db.write(durable=False) as connection:
        if (user := user_by_id(connection, item.owner, lock=True)) is None:
            return Outcome()
        batch = _batch(connection, user, item.payload.after, now)
        if moves := _moves(connection, batch, now):
            pins = [pin_of(move.memory._replace(tier=move.tier)) for move in moves]
            rows = [
                {"moved": move.memory.key, "tier": move.tier, "moved_at": now, "pin": pin}
                for move, pin in zip(moves, pins, strict=True)
            ]
            connection.execute(_MOVE, rows)
            Change(connection, user, now, "consolidate").record_each(
                "moved", {m.memory.key: m.figures for m in moves}
            )
        keys = [memory.key for memory in batch]
        connection.execute(uses.delete().where(among(uses.c.memory, keys), uses.c.at <= now - WINDOW))
    more = ConsolidateUser(after=batch[-1].key) if len(batch) == BATCH else None
    return Outcome(Counter(f"to_{move.tier}" for move in moves), more)


def _batch(connection: Connection, user: User, after: int, now: datetime) -> list[MemoryRow]:
    mine = select(memories).where(memories.c.owner == user.id, memories.c.key > after)
    live = mine.where(Horizon.at(now, user.retention).live())
    return fetch(connection, MemoryRow, live.order_by(memories.c.key).limit(BATCH))


def _moves(connection: Connection, batch: Sequence[MemoryRow], now: datetime) -> list[Move]:
    recent = select(uses).where(
        among(uses.c.memory, [memory.key for memory in batch]), uses.c.at > now - WINDOW
    )
    used = defaultdict(list)
    for use in fetch(connection, UseRow, recent):
        used[use.memory].append(use)
    moves = []
    for memory in batch:
        utility = sum(use.score * 0.5 ** ((now - use.at) / HALF_LIFE) for use in used[memory.key])
        sessions = sum(use.score > 0 for use in used[memory.key])
        if (tier := _tier(memory, sessions, utility, now)) != memory.tier:
            figures = {"from": memory.tier, "to": tier, "sessions": sessions, "utility": round(utility, 3)}
            moves.append(Move(memory, tier, figures | {"idle_days": (now - memory.used_at).days}))
    return moves


def _tier(memory: MemoryRow, sessions: int, utility: float, now: datetime) -> Tier:
    current = memory.status == "current"
    if current and sessions >= PROMOTION_SESSIONS and utility >= PROMOTION_UTILITY:
        return "consolidated"
    if memory.tier == "archived":
        return "recent" if memory.used_at > memory.moved_at else "archived"
    if current and (memory.slot or memory.form in STANDING_FORMS):
        return memory.tier
    if memory.tier == "consolidated":
        return "recent" if utility < 0 or now - memory.used_at >= WINDOW else "consolidated"
    return "archived" if now - max(memory.used_at, memory.moved_at) >= ARCHIVE_AFTER else "recent"

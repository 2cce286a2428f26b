"""Undoing a replacement."""

from collections.abc import Sequence

from sqlalchemy import select

from foreword.contracts.replies import Memory
from foreword.engine import Engine
from foreword.errors import Conflict
from foreword.facts.succession import (
    exchanges,
    facts_in,
    passages_stating,
    refuse_digests,
    replacement_digest,
)
from foreword.forget.removal import relink
from foreword.store.memories import Change, live_memory, present
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import memories
from foreword.store.users import Access


def undo(engine: Engine, access: Access, memory_id: str) -> Memory:
    """Given either side of a replacement, make the older value current again. Gives that memory."""
    with engine.db.write() as connection:
        user, memory = live_memory(connection, access, memory_id, engine.clock(), lock=True)
        change = Change(connection, user, engine.clock(), "api")
        meant = [memory, *facts_in(change, memory)] if memory.form == "passage" else [memory]
        older = [row for row in meant if row.status == "outdated"]
        if not older:
            replaced = select(memories).where(among(memories.c.replaced_by, [row.key for row in meant]))
            older = fetch(connection, MemoryRow, replaced.where(memories.c.status == "outdated"))
        if not older:
            raise Conflict("this memory neither replaced another nor was replaced")
        if memory.slot:
            _give_back_slot(change, older[0].replaced_by)
        else:
            _restore(change, older)
        restored = max(older, key=lambda row: (row.key == memory.key, row.form != "passage", row.at))
        return present(change.rows([restored.key])[0])


def _restore(change: Change, older: Sequence[MemoryRow]) -> None:
    rows = {row.key: row for row in older}
    for fact in (row for row in older if row.form != "passage"):
        if fact.replaced_by is None:  # its replacement was deleted
            passages = [passage for passage, _ in exchanges(change, fact)]
        else:
            [newer] = change.rows([fact.replaced_by])
            passages = passages_stating(change, fact, newer)
            refuse_digests(change, [replacement_digest(fact, newer)])
        rows |= {p.key: p for p in passages if p.status == "outdated" and p.replaced_by == fact.replaced_by}
    for row in rows.values():
        change.update(row, "restored", status="current", replaced_by=None, valid_until=None)


def _give_back_slot(change: Change, successor: int | None) -> None:
    """A slot holds one value, so the newer one has to go."""
    if successor is None:
        raise Conflict("the value that replaced this one is gone: write the slot again")
    newer = change.rows([successor])[0]
    relink(change, {newer.key: newer}, restore_replaced=True)
    change.update(newer, "withdrawn", status="withdrawn", replaced_by=None, valid_until=None)

"""Undoing a replacement or a request to forget, and cutting a wrong link."""

from sqlalchemy import select

from foreword.contracts.replies import Memory
from foreword.engine import Engine
from foreword.errors import Conflict, NotFound
from foreword.facts.succession import restore
from foreword.forget.removal import relink
from foreword.store.keys import public_id
from foreword.store.links import cut_link, entry_for, linked_from, linked_to
from foreword.store.memories import Change, admit_edit, live_memory, present
from foreword.store.order import said_order
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import links, memories
from foreword.store.users import Access


def undo(engine: Engine, access: Access, memory_id: str) -> Memory:
    """Given either side of a replacement or a withdrawal, make the older current again. Gives that memory."""
    with engine.db.write() as connection:
        user, named = live_memory(connection, access, memory_id, engine.clock(), lock=True)
        admit_edit(access, named)
        change, memory = Change(connection, user, engine.clock(), "api"), entry_for(connection, named)
        older = _bring_back(change, memory) if memory.status == "withdrawn" else _unreplace(change, memory)
        if not older:
            raise Conflict("this memory neither replaced another, nor was replaced or forgotten on request")
        restored = max(older, key=lambda row: (row.form != "passage", row.key == memory.key, row.at))
        return present(change.rows([restored.key])[0])


def unlink(engine: Engine, access: Access, memory_id: str, other_id: str) -> None:
    """Say that the two are not on one subject. Their order does not matter."""
    with engine.db.write() as connection:
        user, one = live_memory(connection, access, memory_id, engine.clock(), lock=True)
        _, other = live_memory(connection, access, other_id, engine.clock())
        admit_edit(access, one if one.scope else other)
        change = Change(connection, user, engine.clock(), "api")
        earlier, later = sorted((entry_for(connection, row) for row in (one, other)), key=said_order)
        if earlier.owner != later.owner or not cut_link(change, earlier.key, later.key):
            raise NotFound("these two memories are not linked")
        if earlier.replaced_by == later.key and earlier.status == "outdated":
            restore(change, earlier)
        for memory, former in ((earlier, later), (later, earlier)):  # prompts drop the marks on their lines
            change.update(
                change.rows([memory.key])[0], "unlinked", {"from": public_id(former.key)}, shown=True
            )


def _bring_back(change: Change, memory: MemoryRow) -> list[MemoryRow]:
    connection = change.connection
    # The memory is either one that a request withdrew, or the request itself.
    keys = [request.key for request in linked_to(connection, [memory.key], "withdrew")] or [memory.key]
    withdrawn = [row for row in linked_from(connection, keys, "withdrew") if row.status == "withdrawn"]
    # The request and its reply stay withdrawn, or a prompt would show a request that no longer holds.
    for row in withdrawn:
        change.update(row, "restored", status="outdated" if row.valid_until else "current")
    connection.execute(links.delete().where(among(links.c.memory, keys), links.c.kind == "withdrew"))
    return withdrawn


def _unreplace(change: Change, memory: MemoryRow) -> list[MemoryRow]:
    connection = change.connection
    meant = (
        [memory, *linked_from(connection, [memory.key], "states")] if memory.form == "passage" else [memory]
    )
    older = [row for row in meant if row.status == "outdated"]
    if not older:
        replaced = select(memories).where(among(memories.c.replaced_by, [row.key for row in meant]))
        older = fetch(connection, MemoryRow, replaced.where(memories.c.status == "outdated"))
    if older and memory.slot:
        _give_back_slot(change, older[0].replaced_by)
        return older
    for row in sorted(older, key=lambda row: row.form == "passage"):
        if row.form != "passage" and row.replaced_by:
            cut_link(change, row.key, row.replaced_by)
        restore(change, *change.rows([row.key]))
    return older


def _give_back_slot(change: Change, successor: int | None) -> None:
    """A slot holds one value, so the newer one has to go."""
    if successor is None:
        raise Conflict("the value that replaced this one is gone: write the slot again")
    newer = change.rows([successor])[0]
    relink(change, {newer.key: newer}, restore_replaced=True)
    change.update(newer, "withdrawn", status="withdrawn", replaced_by=None, valid_until=None)

"""Memories that the application writes itself, slots among them."""

from datetime import datetime
from typing import Any

import orjson
from pydantic import Field
from sqlalchemy import select

from foreword.contracts.fields import Id, Kind, LocalTime, Metadata, Request, Text, Time
from foreword.contracts.replies import Memory
from foreword.engine import Engine
from foreword.errors import Invalid
from foreword.ingest.messages import CLOCK_SKEW
from foreword.language.heads import Reading
from foreword.language.normal_form import wording_digest
from foreword.language.statements import KEEP, columns_of
from foreword.reader import read_if_ready
from foreword.store.keys import loose_key, public_id
from foreword.store.memories import Change, Edits, present
from foreword.store.owners import Owned, ensure_owner
from foreword.store.payloads import LinkStatements
from foreword.store.pins import SURE
from foreword.store.retention import Horizon
from foreword.store.rows import Lane, MemoryRow
from foreword.store.sql import fetch, fetch_one, to_json
from foreword.store.tables import memories
from foreword.store.users import Access
from foreword.text.dates import offset_of


class MemoryFields(Request):
    text: Text
    kind: Kind | None = Field(None, description="Semantic by default, or procedural for an instruction.")
    slot: Id | None = Field(None, description="A name that holds one value: writing replaces.")
    scope: Id | None = Field(None, description="The part of the user's memory that it belongs to.")
    at: LocalTime | None = Field(None, description="When it was true or said; now by default.")
    expires_at: Time | None = None
    metadata: Metadata = Field(default_factory=dict)


class NewMemory(Owned, MemoryFields):
    pass


def classify(text: str, reading: Reading | None, kind: Kind | None) -> Edits:
    """The columns that follow from a text that the application wrote, which is never only talk."""
    sure = reading._replace(worth=max(reading.worth, SURE)) if reading else None
    if sure and reading and reading.worth < KEEP:
        sure = sure._replace(category="fact")
    return columns_of(text, sure, kind) | {"digest": wording_digest(text)}


def add_memory(engine: Engine, access: Access, new: NewMemory) -> Memory:
    if new.collection and new.scope:
        raise Invalid("scope: a collection has no scopes")
    new = new.model_copy(update={"scope": None if new.collection else access.own_scope(new.scope)})
    now, reading = engine.clock(), read_if_ready(engine, new.text)
    with engine.db.write() as connection:
        user = ensure_owner(connection, access, new, now)
        return present(write_memory(Change(connection, user, now, "api"), new, reading))


def draft_of(
    new: MemoryFields, key: int, now: datetime, field: str = "at", reading: Reading | None = None
) -> dict[str, Any]:
    if new.at and new.at > now + CLOCK_SKEW:
        raise Invalid(f"{field}: is in the future")
    draft = {"key": key, "text": new.text, "role": "app", "slot": new.slot, "at": new.at or now}
    return draft | {
        "utc_offset": offset_of(new.at or now),
        "scope": new.scope,
        "expires_at": new.expires_at,
        "meta": to_json(new.metadata),
        **classify(new.text, reading, new.kind),
    }


def queue_linking(change: Change, draft: dict[str, Any], lane: Lane) -> None:
    """Have a new memory linked to the statements on its subject."""
    if not draft["slot"] and draft["kind"] != "episodic":
        change.queue(LinkStatements(keys=[draft["key"]]), lane)


def write_memory(change: Change, new: MemoryFields, reading: Reading | None = None) -> MemoryRow:
    """Store the memory, unless an identical one exists. The user's lock makes simultaneous calls safe."""
    key = loose_key()
    draft = draft_of(new, key, change.now, reading=reading)
    live = Horizon.at(change.now, change.user.retention).live()
    alike = (
        select(memories)
        .where(memories.c.owner == change.user.id, memories.c.digest == draft["digest"], live)
        .filter_by(scope=new.scope)
    )
    dated = new.at and (new.slot or new.kind == "episodic")  # then another date makes it another memory
    for twin in fetch(change.connection, MemoryRow, alike):
        same = (twin.text, twin.kind, twin.slot, twin.role) == (new.text, draft["kind"], new.slot, "app")
        holds = twin.at == new.at or (twin.status == "current" and not dated)
        if same and holds and orjson.loads(twin.meta) == new.metadata:
            return _renew(change, twin, new)

    if new.slot:
        draft |= take_slot(change, new.scope, new.slot, key, new.at or change.now)
    change.add([draft])
    queue_linking(change, draft, "model")
    return change.rows([key])[0]


def _renew(change: Change, twin: MemoryRow, new: MemoryFields) -> MemoryRow:
    """Writing it again restarts its retention horizon. A slot takes the write's expiry, even none."""
    change.connection.execute(memories.update().where(memories.c.key == twin.key).values(used_at=change.now))
    expiry = new.expires_at if new.slot else new.expires_at or twin.expires_at
    return twin if expiry == twin.expires_at else change.update(twin, "edited", expires_at=expiry)


def take_slot(change: Change, scope: str | None, slot: str, key: int, at: datetime) -> dict[str, Any]:
    """Put a value in its place among the slot's values, by date. Gives the columns that mark it outdated."""
    values = select(memories).filter_by(owner=change.user.id, scope=scope, slot=slot)
    values = values.where(memories.c.status != "withdrawn")
    latest_first = (
        memories.c.at.desc(),
        memories.c.valid_until.desc().nulls_first(),
        memories.c.created_at.desc(),
    )
    before = fetch_one(
        change.connection, MemoryRow, values.where(memories.c.at <= at).order_by(*latest_first).limit(1)
    )
    after = fetch_one(
        change.connection, MemoryRow, values.where(memories.c.at > at).order_by(memories.c.at).limit(1)
    )
    if before:
        until = min(before.valid_until or at, at)  # a value that is gone may have ended it sooner
        change.update(
            before, "replaced", {"by": public_id(key)}, status="outdated", replaced_by=key, valid_until=until
        )
    return {"status": "outdated", "replaced_by": after.key, "valid_until": after.at} if after else {}

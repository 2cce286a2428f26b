"""Rows of memories: making, changing and showing them. Every change appends an event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict, Unpack

import orjson
from sqlalchemy import Connection, select

from foreword.contracts.fields import Kind
from foreword.contracts.replies import Memory
from foreword.errors import NotFound
from foreword.store.keys import parse_id, public_id, session_of
from foreword.store.payloads import IndexMemories, MarkSummary, Payload
from foreword.store.pins import pin_of
from foreword.store.retention import Horizon
from foreword.store.rows import Category, Form, Lane, MemoryRow, Role, Status
from foreword.store.sql import among, fetch, to_json
from foreword.store.tables import events, memories, signatures
from foreword.store.users import Access, User, owned_row, revise
from foreword.store.work import enqueue

INDEX_BATCH = 128
OCCURRENCES = ("event", "task", "done")  # categories: said again, these have happened again

BY_KEYS = select(memories).where(among(memories.c.key, "keys"))
_SHOWN = {"text", "section", "quote", "at", "status", "slot", "role"}
_INDEXED = {"category", "text", "section", "quote", "at", "kind", "form", "meta", "slot", "role"}


class Edits(TypedDict, total=False):
    """The columns of a memory that `Change.update` may set."""

    text: str
    section: str | None
    quote: str | None
    digest: str
    kind: Kind
    form: Form
    role: Role
    status: Status
    at: datetime
    expires_at: datetime | None
    valid_until: datetime | None
    replaced_by: int | None
    meta: str
    category: Category | None
    worth: float | None
    change: float | None
    subject: str | None


@dataclass(frozen=True)
class Change:
    """One actor's changes to a locked user's memories, in one transaction."""

    connection: Connection
    user: User
    now: datetime
    actor: str

    def add(self, drafts: Sequence[Mapping[str, Any]], lane: Lane | None = "index") -> None:
        """Store memories, each with at least `key, text, kind, form, role`. A lane queues their indexing."""
        self.insert(drafts, lane)
        self.record([draft["key"] for draft in drafts], "created")

    def insert(self, drafts: Sequence[Mapping[str, Any]], lane: Lane | None) -> None:
        """Store memories with no "created" event, as an import brings their own events."""
        defaults = dict.fromkeys(memories.c.keys()) | self.user.owns
        defaults |= dict.fromkeys(("at", "created_at", "used_at", "moved_at"), self.now)
        defaults |= {"tier": "recent", "status": "current", "version": 1, "unindexed": True}
        defaults |= {"utc_offset": self.user.utc_offset, "collection": self.user.collection}
        rows = [{**defaults, "meta": "{}", "sources": "[]", **draft} for draft in drafts]
        if not rows:
            return
        self.connection.execute(memories.insert(), [row | {"pin": pin_of(MemoryRow(**row))} for row in rows])
        if lane:
            self.queue_indexing([row["key"] for row in rows], lane)

    def update(
        self,
        memory: MemoryRow,
        action: str | None,
        detail: Mapping[str, Any] | None = None,
        *,
        shown: bool = False,
        **edits: Unpack[Edits],
    ) -> MemoryRow:
        """Change columns. An event keeps the earlier text, and the index and open prompts follow.

        With `shown`, prompts show it afresh though no column says so. With no `action`, there is no event.
        """
        values: dict[str, Any] = dict(edits)
        changed = {name for name, value in values.items() if value != getattr(memory, name)}
        values["pin"] = pin_of(memory._replace(**values))
        if shown or changed & _SHOWN:
            values["version"] = memory.version + 1
            revise(self.connection, self.user)
        if changed & _INDEXED:
            values |= {"unindexed": True, "version": memory.version + 1}
            self.connection.execute(signatures.delete().where(signatures.c.memory == memory.key))
            self.queue_indexing([memory.key], "index")
        if (
            "status" in changed and memory.form == "passage" and not memory.document
        ):  # a summary may repeat it
            session = session_of(memory.key)
            self.queue(MarkSummary(session=session), "index", once=session)
        if action:
            self.record([memory.key], action, detail, memory.text if "text" in changed else None)
        statement = memories.update().where(memories.c.key == memory.key).values(values)
        return fetch(self.connection, MemoryRow, statement.returning(memories))[0]

    def record(
        self,
        keys: Sequence[int],
        action: str,
        detail: Mapping[str, Any] | None = None,
        text: str | None = None,
    ) -> None:
        """Append events. `detail` holds figures, ids and fixed phrases; only `text` may be a user's."""
        self.record_each(action, dict.fromkeys(keys, detail or {}), text)

    def record_each(
        self, action: str, details: Mapping[int, Mapping[str, Any]], text: str | None = None
    ) -> None:
        event = {**self.user.owns, "action": action, "actor": self.actor, "at": self.now, "text": text}
        if rows := [event | {"memory": key, "detail": to_json(detail)} for key, detail in details.items()]:
            self.connection.execute(events.insert(), rows)

    def rows(self, keys: Sequence[int]) -> list[MemoryRow]:
        return fetch(self.connection, MemoryRow, BY_KEYS, {"keys": list(keys)})

    def queue(self, payload: Payload, lane: Lane, *, once: object = None, revive: bool = False) -> None:
        """Queue work that belongs to the user, and so goes if they are erased."""
        tenant, owner = self.user.tenant, self.user.id
        enqueue(
            self.connection, payload, lane, self.now, tenant=tenant, owner=owner, once=once, revive=revive
        )

    def queue_indexing(self, keys: Sequence[int], lane: Lane) -> None:
        for start in range(0, len(keys), INDEX_BATCH):
            self.queue(IndexMemories(keys=list(keys[start : start + INDEX_BATCH])), lane)


def live_memory(
    connection: Connection, access: Access, memory_id: str, now: datetime, *, lock: bool = False
) -> tuple[User, MemoryRow]:
    """A collection's memory is reached by a grant, and the lock needs one to write."""
    named = select(memories.c.collection).filter_by(key=parse_id(memory_id), tenant=access.tenant)
    if collection := connection.scalar(named):
        if not access.may_read(collection):
            raise NotFound("nothing has that id")
        access.admit_collection(collection, write=lock)
        access = Access(access.tenant)
    user, memory = owned_row(connection, access, MemoryRow, memories.c.key, parse_id(memory_id), lock=lock)
    if Horizon.at(now, user.retention).has_passed(memory):
        raise NotFound("nothing has that id")
    return user, memory


def admit_edit(access: Access, memory: MemoryRow) -> None:
    """A key that is bound to a scope sees more of a user's memory than it may change."""
    if not memory.collection:
        access.admit_change(memory.scope)


def document_passages(change: Change, name: str, scope: str | None) -> list[MemoryRow]:
    own = select(memories).filter_by(owner=change.user.id, document=name, scope=scope)
    return fetch(change.connection, MemoryRow, own.order_by(memories.c.position))


def timestamp(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def present(memory: MemoryRow) -> Memory:
    return {
        "id": public_id(memory.key),
        "text": memory.text,
        "kind": memory.kind,
        "form": memory.form,
        "category": memory.category,
        "tier": memory.tier,
        "status": memory.status,
        "role": memory.role,
        "speaker": memory.speaker,
        "quote": memory.quote,
        "at": timestamp(memory.at),
        "slot": memory.slot,
        "scope": memory.scope,
        "expires_at": timestamp(memory.expires_at) if memory.expires_at else None,
        "metadata": orjson.loads(memory.meta),
        "sources": orjson.loads(memory.sources),
        "collection": memory.collection,
        "document": memory.document,
        "section": memory.section,
    }

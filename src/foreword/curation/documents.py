"""Documents, each of which is only its passages, and listing and erasing collections."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, func, select

from foreword.contracts.documents import CollectionEntry, DocumentEntry, DocumentStored
from foreword.contracts.fields import Paged
from foreword.contracts.replies import Erased, Page
from foreword.engine import Engine
from foreword.errors import NotFound
from foreword.forget.erasure import erase_document, erase_user
from foreword.forget.removal import remove_memories
from foreword.ingest.documents import DocumentName, NewDocument, Passage, passages_of, sections_of
from foreword.ingest.messages import BULK_ABOVE_PASSAGES
from foreword.store.keys import loose_key
from foreword.store.memories import Change, document_passages, timestamp
from foreword.store.owners import Owned, ensure_owner, find_collection, find_owner
from foreword.store.paging import page
from foreword.store.policy import policy_of
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow, UserRow
from foreword.store.sql import to_json
from foreword.store.tables import memories, users
from foreword.store.users import Access

_MOVE = memories.update().where(memories.c.key == bindparam("moved"))


class DocumentListing(Owned, Paged):
    pass


class _Document(NamedTuple):
    key: int
    name: str
    scope: str | None
    passages: int
    meta: str
    updated_at: datetime


def put_document(engine: Engine, access: Access, new: NewDocument) -> DocumentStored:
    with engine.db.read() as connection:
        find_owner(connection, access, new)
        if new.collection:  # refused before the file is parsed
            access.admit_collection(new.collection, write=True)
        masking = policy_of(connection, access.tenant).masking
    scope, sections = _scope(access, new), sections_of(new)
    while True:
        passages = passages_of(sections, masking)
        with engine.db.write() as connection:
            owner = ensure_owner(connection, access, new, engine.clock())
            if owner.policy.masking == masking:
                added, removed = _replace(
                    Change(connection, owner, engine.clock(), "api"), new, scope, passages
                )
                break
        masking = owner.policy.masking
    unread = [title for title, text in sections if title and not text]
    return {"name": new.name, "passages": len(passages), "added": added, "removed": removed, "unread": unread}


def _replace(
    change: Change, new: NewDocument, scope: str | None, passages: Sequence[Passage]
) -> tuple[int, int]:
    """A passage with the same words under the same heading keeps its row, and so its id and its vectors."""
    horizon, meta = Horizon.at(change.now, change.user.retention), to_json(new.metadata)
    held: dict[Passage | None, list[MemoryRow]] = defaultdict(list)
    for row in reversed(document_passages(change, new.name, scope)):
        held[None if horizon.has_passed(row) else Passage(row.section, row.text)].append(row)
    common = {"kind": "episodic", "form": "passage", "role": "document", "document": new.name, "meta": meta}
    drafts, moves = [], []
    for position, passage in enumerate(passages):
        if not held[passage]:
            drafts.append(
                {**common, **passage._asdict(), "key": loose_key(), "position": position, "scope": scope}
            )
            continue
        row = held[passage].pop()
        if row.meta != meta:
            change.update(row, "edited", {"fields": ["metadata"]}, meta=meta)
        if row.position != position:
            moves.append({"moved": row.key, "position": position})
    if moves:
        change.connection.execute(_MOVE, moves)
    gone = [row for rows in held.values() for row in rows]
    remove_memories(change, gone, "deleted")
    change.add(drafts, "bulk" if len(drafts) > BULK_ABOVE_PASSAGES else "index")
    return len(drafts), len(gone)


def _scope(access: Access, named: DocumentName) -> str | None:
    return None if named.collection else access.own_scope(named.scope)


def delete_document(engine: Engine, access: Access, named: DocumentName) -> None:
    with engine.db.write() as connection:
        owner, scope = find_owner(connection, access, named, lock=True), _scope(access, named)
        if not (
            owner and erase_document(Change(connection, owner, engine.clock(), "api"), named.name, scope)
        ):
            raise NotFound("name: there is no such document")


def list_documents(engine: Engine, access: Access, listing: DocumentListing) -> Page[DocumentEntry]:
    def entry(row: _Document) -> DocumentEntry:
        return {
            "name": row.name,
            "scope": row.scope,
            "passages": row.passages,
            "metadata": orjson.loads(row.meta),
            "updated_at": timestamp(row.updated_at),
        }

    with engine.db.read() as connection:
        if (owner := find_owner(connection, access, listing)) is None:
            return {"results": [], "next_cursor": None}
        c = memories.c
        documents = (
            select(func.min(c.key).label("key"), c.document.label("name"), c.scope)
            .add_columns(func.count().label("passages"), func.max(c.meta).label("meta"))
            .add_columns(func.max(c.created_at).label("updated_at"))
            .where(c.owner == owner.id, c.document.is_not(None), access.view().holds(c.scope))
            .where(Horizon.at(engine.clock(), owner.retention).live())
            .group_by(c.document, c.scope)
            .subquery()
        )
        order = [documents.c.updated_at, documents.c.key]
        return page(connection, _Document, select(documents), order, listing, entry)


def list_collections(engine: Engine, access: Access, paged: Paged) -> Page[CollectionEntry]:
    def entry(row: UserRow) -> CollectionEntry:
        return {"name": row.collection or "", "created_at": timestamp(row.created_at)}

    found = select(users).where(users.c.tenant == access.tenant, users.c.collection.is_not(None))
    if access.is_narrow:
        found = found.where(users.c.collection.in_([*access.reads, *access.writes]))
    with engine.db.read() as connection:
        return page(connection, UserRow, found, [users.c.id], paged, entry)


def erase_collection(engine: Engine, access: Access, name: str) -> Erased:
    """Erasing what is not there succeeds with zero counts, so a retry is safe."""
    with engine.db.write() as connection:
        if collection := find_collection(connection, access, name, lock=True):
            return erase_user(Change(connection, collection, engine.clock(), "erase"))
    return Erased(messages=0, memories=0, sessions=0)

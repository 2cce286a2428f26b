"""A document as Foreword keeps it: its passages, in the order in which they are read."""

from sqlalchemy import select

from foreword.contracts.fields import Paged
from foreword.contracts.replies import Memory, Page
from foreword.engine import Engine
from foreword.ingest.documents import DocumentName
from foreword.ingest.remasking import once_masked
from foreword.store.memories import present
from foreword.store.owners import find_owner
from foreword.store.paging import page
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.tables import memories
from foreword.store.users import Access


class PassageListing(DocumentName, Paged):
    pass


def list_passages(engine: Engine, access: Access, listing: PassageListing) -> Page[Memory]:
    with engine.db.read() as connection:
        if (owner := once_masked(engine, connection, find_owner(connection, access, listing))) is None:
            return {"results": [], "next_cursor": None}
        own = select(memories).filter_by(owner=owner.id, document=listing.name, scope=listing.scope)
        own = own.where(
            access.view().holds(memories.c.scope), Horizon.at(engine.clock(), owner.retention).live()
        )
        return page(connection, MemoryRow, own, [memories.c.position], listing, present, ascending=True)

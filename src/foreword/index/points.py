"""How a memory's row becomes a signature, and a signature a point in Qdrant."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import PurePosixPath

import orjson
from sqlalchemy import select

from foreword.errors import EmbeddingFailed
from foreword.index.embedder import Embedder
from foreword.index.filters import metadata_labels, numbers_of
from foreword.index.protocol import SCOPED, Index, Point
from foreword.index.signature import Entry, index_vectors, sign
from foreword.store.database import Database
from foreword.store.pins import STANDING_FORMS
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch_pairs
from foreword.store.tables import memories, signatures
from foreword.store.views import View
from foreword.text.dates import on_clock
from foreword.text.digests import digest
from foreword.text.passages import without_stamp

# Raise it when a signature or a point's labels are made differently. Workers then redo the stored ones while
# reads go on, so a reader must make sense of every earlier version. Setting a row's to 0 redoes that one.
SIGNATURE_VERSION = 2
REFILL_BATCH = 1_000
STANDING = "standing"
FIRST_YEAR = 1900

_PAGE = re.compile(r"page \d+")


def entry_of(memory: MemoryRow) -> Entry:
    text = without_stamp(memory.text)
    if memory.slot:
        text = f"{memory.slot.replace('_', ' ').replace('.', ' ')}: {text}"
    if memory.document:  # a passage seldom repeats what its headings say it is about
        text = f"{_title(memory.document, memory.section)}: {text}"
    if memory.quote:
        text = f"{text} {memory.quote}"
    return Entry(
        text, memory.role, memory.speaker, on_clock(memory.at, memory.utc_offset), memory.form != "passage"
    )


def _title(document: str, section: str | None) -> str:
    if section and not _PAGE.fullmatch(section):
        return section.replace(" / ", ", ")
    return re.sub(r"[\W_]+", " ", PurePosixPath(document).stem)


def scope_label(scope: str) -> str:
    return f"scope:{digest(scope)}"


def scope_labels(view: View) -> list[str] | None:
    return None if view.scopes is None else [*map(scope_label, view.scopes)]


def category_label(category: str) -> str:
    return f"category:{category}"


def labels_until(moment: datetime) -> list[str]:
    """A point has one of these if it is from that month or earlier."""
    moment += timedelta(days=1)  # labels follow the speaker's clock, which may be ahead
    years = [f"year:{year}" for year in range(FIRST_YEAR, moment.year)]
    return years + [f"month:{moment.year}-{month:02}" for month in range(1, moment.month + 1)]


def point_of(memory: MemoryRow, signature: bytes) -> Point:
    labels = [
        f"kind:{memory.kind}",
        f"role:{memory.role}",
        f"year:{memory.local_at:%Y}",
        f"month:{memory.local_at:%Y-%m}",
    ]
    labels += metadata_labels(metadata := orjson.loads(memory.meta))
    labels += [SCOPED, scope_label(memory.scope)] if memory.scope else []
    labels += [category_label(memory.category)] if memory.category else []
    if memory.slot or memory.form in STANDING_FORMS:
        labels.append(STANDING)
    return Point(memory.key, memory.owner, labels, *index_vectors(signature), numbers_of(memory.at, metadata))


def refill(db: Database, index: Index, space: str, after: int) -> int | None:
    """Copy a batch of points from SQL, with no embedding. Gives the key to go on from, if any."""
    statement = (
        select(memories, signatures.c.signature)
        .join(signatures, signatures.c.memory == memories.c.key)
        .where(signatures.c.space == space, memories.c.key > after)
    )
    with db.read() as connection:
        rows = fetch_pairs(connection, MemoryRow, statement.order_by(memories.c.key).limit(REFILL_BATCH))
    if rows:
        index.upsert([point_of(row, signature) for row, signature in rows])
    return rows[-1][0].key if len(rows) == REFILL_BATCH else None


def sign_each(
    embedder: Embedder, rows: Sequence[MemoryRow]
) -> tuple[list[tuple[MemoryRow, bytes]], EmbeddingFailed | None]:
    """One at a time, so that a text which the model cannot take holds back no other."""
    signed, failure = [], None
    for row in rows:
        try:
            signed.append((row, sign(embedder, [entry_of(row)])[0]))
        except EmbeddingFailed as error:
            failure = error
    return signed, failure

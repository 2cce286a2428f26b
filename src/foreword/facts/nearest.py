"""Finds the few stored memories that a text could bear on, however many the user has."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from foreword.engine import Engine
from foreword.facts.succession import comparable
from foreword.index.points import category_label, scope_labels
from foreword.index.protocol import Lookup
from foreword.index.signature import index_vectors
from foreword.language.heads import CATEGORIES, Reader
from foreword.language.pairs import Side, chances_of_one_subject, describe_pairs
from foreword.store.order import said_order
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch_pairs, unindexed
from foreword.store.tables import memories, signatures
from foreword.store.views import EVERY_SCOPE, View

NEAREST = 24  # by meaning, and as many by shared terms

_WITH_SUBJECTS = [category_label(category) for category in CATEGORIES if category != "event"]
_SIGNED = (
    select(memories, signatures.c.signature)
    .join(signatures, signatures.c.memory == memories.c.key)
    .where(among(memories.c.key, "keys"), signatures.c.space == bindparam("space"))
    .where(unindexed(memories.c.owner) == bindparam("owner"))
    .order_by(memories.c.key)
)


def signed_rows(
    engine: Engine, connection: Connection, owner: int, keys: Sequence[int]
) -> list[tuple[MemoryRow, bytes]]:
    return fetch_pairs(connection, MemoryRow, _SIGNED, {"keys": keys, "space": engine.space, "owner": owner})


def nearest_rows(
    engine: Engine,
    connection: Connection,
    owner: int,
    signature: bytes,
    labels: Sequence[str],
    limit: int,
    view: View,
) -> list[tuple[MemoryRow, bytes]]:
    """Those with one of the labels, each with its signature."""
    lookups = [
        Lookup(vector, limit, [labels], scopes=scope_labels(view)) for vector in index_vectors(signature)
    ]
    keys = {key for hits in engine.index.search(owner, lookups) for key, _ in hits}
    return [pair for pair in signed_rows(engine, connection, owner, list(keys)) if view.shows(pair[0].scope)]


def nearest_statements(
    engine: Engine, connection: Connection, reader: Reader, fact: MemoryRow
) -> list[tuple[MemoryRow, float]]:
    """The speaker's other statements, each with the chance that it is on this one's subject, best first."""
    if not (own := signed_rows(engine, connection, fact.owner, [fact.key])):
        return []  # it was edited or removed meanwhile

    def side(row: MemoryRow, signature: bytes) -> Side:
        return Side(signature, row.category or "fact", row.change or 0, said_order(row) > said_order(fact))

    view = View.of(fact.scope) if fact.scope else EVERY_SCOPE
    near = nearest_rows(engine, connection, fact.owner, own[0][1], _WITH_SUBJECTS, NEAREST + 1, view)
    if not (others := [(row, signature) for row, signature in near if comparable(fact, row)]):
        return []
    features = describe_pairs(reader.heads.subjects, side(*own[0]), [side(*other) for other in others])
    chances = chances_of_one_subject(reader.heads.link, features).tolist()
    return sorted(zip((row for row, _ in others), chances, strict=True), key=lambda pair: -pair[1])

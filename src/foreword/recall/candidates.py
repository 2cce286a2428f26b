"""From a query to the signatures that the ranker reads: Qdrant's hits, their neighbours, and new rows."""

from collections.abc import Container, Sequence
from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.index import points
from foreword.index.points import labels_until, scope_labels, sign_each
from foreword.index.protocol import Hits, Lookup
from foreword.recall.ask import Ask
from foreword.recall.pool import pool_keys
from foreword.recall.query import Query
from foreword.recall.rules import Rules
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch, unindexed
from foreword.store.tables import memories, signatures
from foreword.store.users import User
from foreword.store.views import in_view
from foreword.text.terms import terms

UNINDEXED_READ = 200
UNINDEXED_SIGNED = 8  # each costs the request an embedding
UNINDEXED_TERMS = 32
KEPT_A_USER = 4_000  # signatures

_ANY_SIGNED = select(signatures.c.memory).where(signatures.c.owner == bindparam("owner")).limit(1)
_SIGNATURES = (
    select(*signatures.c["memory", "signature", "version"])
    .where(among(signatures.c.memory, "keys"), signatures.c.space == bindparam("space"))
    .where(unindexed(signatures.c.owner) == bindparam("owner"))
)
_UNINDEXED = (
    select(memories)
    .where(memories.c.owner == bindparam("owner"), memories.c.unindexed.is_not(None))
    .order_by(memories.c.key.desc())
    .limit(UNINDEXED_READ)
)


def gather(
    engine: Engine,
    connection: Connection,
    user: User,
    ask: Ask,
    query: Query,
    besides: Sequence[Lookup] = (),
    only: tuple[list[str], int] | None = None,
) -> tuple[dict[int, bytes], list[Hits], bool]:
    """The pool's signatures, the hits of the lookups `besides`, and whether Qdrant was out of reach."""
    labels = [[*group] for group in ask.filter.labels]
    if ask.kinds:
        labels.append([f"kind:{kind}" for kind in ask.kinds])
    if ask.as_of:
        labels.append(labels_until(ask.as_of))
    lookups = query.lookups(ask.skipped + max(ask.limit - 100, 0) // 2, labels, only)
    scopes = None if user.collection else scope_labels(ask.view)
    narrowed = [replace(each, scopes=scopes, ranges=ask.filter.ranges) for each in (*lookups, *besides)]
    # Read first: a row indexed between the two reads is then in one of them.
    pool = _unindexed_candidates(
        engine, connection, user, ask.text, ask.skip, ask.rules(user, engine.clock())
    )
    try:
        with metrics.stage("query"):
            hits = engine.index.search(user.id, narrowed)
    except IndexUnavailable:
        if connection.scalar(_ANY_SIGNED, {"owner": user.id}) is None:
            return pool, [], False  # a new store has no collection yet, and nothing was missed
        metrics.FALLBACKS["index"].inc()
        return pool, [], True
    pool |= _load_pool(engine, connection, user, hits[: len(lookups)], ask.skip)
    return pool, hits[len(lookups) :], False


def _unindexed_candidates(
    engine: Engine, connection: Connection, user: User, text: str, skip: Container[int], rules: Rules
) -> dict[int, bytes]:
    """The likeliest of the rows that no worker has reached, so that a write is seen by the next read."""
    waiting = fetch(connection, MemoryRow, in_view(_UNINDEXED, rules.view), {"owner": user.id})
    rows = [row for row in waiting if row.key not in skip and rules.allowed(row)]
    if len(rows) > UNINDEXED_SIGNED:
        texts = {row.key: row.text.casefold() for row in rows}
        scores = dict.fromkeys(texts, 0.0)
        for term in list(dict.fromkeys(terms(text[:2000])))[:UNINDEXED_TERMS]:
            having = [key for key, folded in texts.items() if term in folded]
            for key in having:
                scores[key] += 1 / len(having)
        rows.sort(key=lambda row: -scores[row.key])
    return {row.key: signature for row, signature in sign_each(engine.embedder, rows[:UNINDEXED_SIGNED])[0]}


def _load_pool(
    engine: Engine, connection: Connection, user: User, hits: Sequence[Hits], skip: Container[int]
) -> dict[int, bytes]:
    with metrics.stage("load"):
        pooled = pool_keys([[key for key in found if key not in skip] for found in map(dict, hits)])
        keys = [key for key in pooled if key not in skip]
        # A user's searches read much the same signatures. Any edit or removal raises the revision.
        known = engine.signatures.get((user.id, user.revision)) or {}
        wanted = {"keys": [key for key in keys if key not in known], "space": engine.space, "owner": user.id}
        loaded = connection.execute(_SIGNATURES, wanted).all()
        pool = {key: known[key] for key in keys if key in known} | {key: blob for key, blob, _ in loaded}
        # Workers redo those of an earlier version, and that raises no revision.
        if loaded and all(version >= points.SIGNATURE_VERSION for _, _, version in loaded):
            engine.signatures.keep(
                (user.id, user.revision), pool | known if len(known) < KEPT_A_USER else pool
            )
        return pool

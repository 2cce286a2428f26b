"""Recall from documents and collections, which are ranked apart from what the user said."""

from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from foreword.engine import Engine
from foreword.recall.ask import Ask
from foreword.recall.candidates import gather
from foreword.recall.query import DOCUMENTS, SHARED, Query
from foreword.recall.ranker import RELEVANT
from foreword.recall.recheck import Found, recheck
from foreword.recall.rules import Rules
from foreword.recall.scoring import explain, rank_pool, ranker_of
from foreword.store.tables import memories
from foreword.store.users import User

MAX_REFERENCES = 8  # passages of documents and memories of collections, in one turn
LEADING_REFERENCES = 2

_ANY_DOCUMENT = (
    select(memories.c.key)
    .where(memories.c.owner == bindparam("owner"), memories.c.document.is_not(None))
    .limit(1)
)


def find_references(
    engine: Engine, connection: Connection, user: User, ask: Ask, query: Query, rules: Rules
) -> tuple[list[Found], bool]:
    """The best of the collections and of the user's documents, and whether Qdrant was out of reach.

    A score falls with its rivals' merits, so these are scored apart: however large a handbook is, it lowers
    the score of nothing that the user said.
    """
    owners = [*ask.collections, *([user] if connection.scalar(_ANY_DOCUMENT, {"owner": user.id}) else [])]
    if not owners or (ask.for_model and query.small_talk):
        return [], False
    plain = replace(ask, skip=range(0), skipped=0 if ask.for_model else max(ask.limit - SHARED[1], 0))
    gathered = [
        gather(engine, connection, owner, plain, query, only=SHARED if owner.collection else DOCUMENTS)
        for owner in owners
    ]
    pool = {key: signature for own, _, _ in gathered for key, signature in own.items()}
    ranking, scored = rank_pool(ranker_of(user.ranker, engine.space), query, pool, ask.min_score)
    limit, found = min(ask.limit, MAX_REFERENCES) if ask.for_model else ask.limit, []
    for owner, (own, _, _) in zip(owners, gathered, strict=True):
        theirs = [pair for pair in scored if pair[0] in own]
        checked = recheck(connection, owner, theirs, limit, rules.allowed, rules.outdated)
        found += [result for result in checked if owner.collection or result.memory.document]
    if ask.explain:
        explain(found, ranking)
    return sorted(found, key=lambda result: -result.score)[:limit], any(missed for _, _, missed in gathered)


def with_references(own: list[Found], references: list[Found], ask: Ask) -> list[Found]:
    """By score. In a prompt, only the first few references may take room from the user's own memories."""
    if not references:
        return own
    if not ask.for_model:
        return sorted([*own, *references], key=lambda result: -result.score)[: ask.limit]
    relevant = [result for result in references if result.score >= RELEVANT]
    leading = sorted([*own, *relevant[:LEADING_REFERENCES]], key=lambda result: -result.score)
    return [*leading, *relevant[LEADING_REFERENCES:]]

"""Make examples from labelled questions or stored verdicts, with the pools that a search would rank."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
from sqlalchemy import func, select

from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.learn.dataset import Dataset
from foreword.learn.examples import Example
from foreword.recall.ask import Ask
from foreword.recall.candidates import gather
from foreword.recall.pool import twins_in
from foreword.recall.query import Query, read_query
from foreword.store.keys import message_of, session_range
from foreword.store.sql import among
from foreword.store.tables import memories, messages, sessions, signatures, users, verdicts
from foreword.store.users import user_by_id

MAX_JUDGED_QUERIES = 2_000  # the latest


def from_questions(engine: Engine, datasets: Sequence[Dataset]) -> list[Example]:
    """Each question is also put to another user, to show what having no answer looks like."""
    sizes = np.array([len(dataset.questions) for dataset in datasets])
    weights = sizes.sum() / np.sqrt(sizes).sum() / np.sqrt(sizes)  # a large set must not drown a small one
    pools = _Pools(engine)
    examples = []
    for dataset, weight in zip(datasets, weights, strict=True):
        listed = select(users.c.name, sessions.c.name, messages.c.name, messages.c.key, users.c.id)
        listed = listed.join(sessions, sessions.c.owner == users.c.id).join(
            messages, messages.c.session == sessions.c.id
        )
        with engine.db.read() as connection:
            rows = connection.execute(listed.where(users.c.tenant == dataset.name)).all()
        keys = {(user, session, message): key for user, session, message, key, _ in rows}
        owners = {user: owner for user, *_, owner in rows}
        for question in dataset.questions:
            at = question.at or engine.clock()
            query = read_query(engine.embedder, question.query, [], at)
            evidence = {keys[question.user, *source] for source in question.evidence}
            for user in filter(None, [question.user, question.stranger]):
                if pool := pools.gather(owners[user], question.query, query, at):
                    useful = {key: 1.0 for key in pool if message_of(key) in evidence}
                    missed = len(evidence - set(map(message_of, useful))) if user == question.user else 0
                    examples.append(
                        _example(dataset.name, question.user, weight, query, pool, useful, missed)
                    )
    return examples


def from_verdicts(engine: Engine, tenant: str) -> list[Example]:
    """Feedback overrules Claude, and a memory that neither has judged counts as useless."""
    of_tenant = verdicts.c.tenant == tenant
    latest = select(verdicts.c.question).where(of_tenant).group_by(verdicts.c.question)
    latest = latest.order_by(func.max(verdicts.c.at).desc()).limit(MAX_JUDGED_QUERIES)
    stored = select(verdicts).where(of_tenant, verdicts.c.question.in_(latest))
    judged = defaultdict(list)
    with engine.db.read() as connection:
        for row in connection.execute(stored.order_by(verdicts.c.judge != "claude", verdicts.c.at)):
            judged[row.owner, row.query].append(row)

    pools = _Pools(engine)
    examples = []
    for (owner, text), rows in judged.items():
        asked = max(rows, key=lambda row: row.at)
        query = read_query(engine.embedder, text, [], asked.at)
        useful = {row.memory: min(max(row.score, 0), 1) for row in rows}
        if pool := pools.as_judged(owner, text, query, asked.at, asked.session, list(useful)):
            examples.append(_example(tenant, str(owner), 1, query, pool, useful, 0))
    return examples


class _Pools:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._signatures: dict[int, bytes] = {}  # pools overlap, so each is kept once

    def gather(self, owner: int, text: str, query: Query, at: datetime) -> dict[int, bytes]:
        with self._engine.db.read() as connection:
            if (user := user_by_id(connection, owner)) is None:
                return {}
            pool, _, degraded = gather(self._engine, connection, user, Ask(text, at, 10), query)
        if degraded:
            raise IndexUnavailable("Qdrant is out of reach, so there are no candidates to learn from")
        return {key: self._signatures.setdefault(key, signature) for key, signature in pool.items()}

    def as_judged(
        self, owner: int, text: str, query: Query, at: datetime, session: int | None, judged: list[int]
    ) -> dict[int, bytes]:
        """The judged memories, among the rivals that were stored by then and were not in the prompt."""
        pool = self.gather(owner, text, query, at)
        first, last = session_range(session or 0)
        rivals = select(memories.c.key).where(among(memories.c.key, list(pool)), memories.c.at <= at)
        own = select(signatures.c.memory, signatures.c.signature).where(
            among(signatures.c.memory, judged), signatures.c.space == self._engine.space
        )
        with self._engine.db.read() as connection:
            kept = {key: pool[key] for key in connection.scalars(rivals) if not first <= key <= last}
            return kept | dict(connection.execute(own).all())


def _example(
    source: str,
    user: str,
    weight: float,
    query: Query,
    pool: Mapping[int, bytes],
    useful: Mapping[int, float],
    missed: int,
) -> Example:
    twins = twins_in(pool)
    useful = {**useful, **{twins[key]: score for key, score in useful.items() if key in twins}}
    keys = sorted(pool.keys() - twins.keys())
    labels = np.array([useful.get(key, 0) for key in keys], np.float64)
    return Example(source, user, weight, query, np.array(keys), [pool[key] for key in keys], labels, missed)

"""The read path, stage by stage. Searches, contexts and the agent's tools all recall through here."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, cast

import numpy as np
import orjson
from pydantic import Field
from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.contracts.fields import Id, Kind, LocalTime, Metadata, Request, Storable, Time, Tokens
from foreword.contracts.replies import Result, Results
from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.index.points import STANDING, labels_until, metadata_labels
from foreword.index.protocol import Hits, Lookup
from foreword.ingest.remasking import find_masked
from foreword.recall.candidates import load_pool, unindexed_candidates
from foreword.recall.judge import judge
from foreword.recall.query import Query, read_query
from foreword.recall.ranker import RELEVANT, Ranker
from foreword.recall.recheck import Found, recheck
from foreword.store.memories import present
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.tables import signatures
from foreword.store.users import Access, User, find_session
from foreword.text.dates import on_clock
from foreword.text.tokens import estimate_tokens

MAX_USES = 20
STANDING_SIMILARITY = 0.2  # the embedder puts unrelated texts near 0

_ANY_SIGNED = select(signatures.c.memory).where(signatures.c.owner == bindparam("owner")).limit(1)


class Search(Request):
    user_id: Id
    query: Annotated[str, Field(min_length=1, max_length=100_000), Storable]
    limit: int = Field(10, ge=1, le=200)
    budget_tokens: Tokens | None = Field(None, description="For the results' text; the tenant's by default.")
    min_score: float = Field(0, ge=0, le=1)
    at: LocalTime | None = Field(None, description='When the query is asked, which anchors "last week".')
    as_of: Time | None = Field(None, description="Answer as things stood then.")
    kinds: Annotated[list[Kind], Field(min_length=1, max_length=3)] | None = None
    metadata: Annotated[Metadata, Field(max_length=32)] | None = None
    session_id: Id | None = Field(None, description="The session that these results are useful in.")
    explain: bool = False
    preview: bool = Field(False, description="Only looking: no result counts as used.")


@dataclass(frozen=True, slots=True)
class Ask:
    text: str
    at: datetime
    limit: int
    min_score: float = 0
    earlier: Sequence[str] = ()
    as_of: datetime | None = None
    kinds: Sequence[str] | None = None
    metadata: dict[str, Any] | None = None
    skip: Container[int] = range(0)  # keys of the turns that the prompt has verbatim
    skipped: int = 0  # about how many memories that is
    standing: int = 0  # how many standing preferences to look for besides
    session: int | None = None
    explain: bool = False


@dataclass(slots=True)
class Recalled:
    found: list[Found]
    ranker: str
    standing: list[Found] = field(default_factory=list)
    degraded: bool = False


def search(engine: Engine, access: Access, request: Search) -> Results:
    now = engine.clock()
    with engine.db.read() as connection:
        if (user := find_masked(engine, connection, access, request.user_id)) is None:
            return {"results": []}
        session = find_session(connection, user, request.session_id) if request.session_id else None
        ask = Ask(
            request.query,
            request.at or on_clock(request.as_of or now, user.utc_offset),
            request.limit,
            request.min_score,
            as_of=request.as_of,
            kinds=request.kinds,
            metadata=request.metadata,
            session=session.id if session else None,
            explain=request.explain,
        )
        recalled = recall(engine, connection, user, ask)
    if recalled.degraded:
        raise IndexUnavailable("Qdrant is out of reach, so a search would miss what is stored")
    room = user.policy.budget_tokens if request.budget_tokens is None else request.budget_tokens
    kept = []
    for found in recalled.found:
        if (cost := estimate_tokens(found.memory.text)) <= room:
            room -= cost
            kept.append(found)
    if not (access.read_only or request.preview):
        engine.uses.record(user, ask.session, useful(kept), now)
    return {"results": [present_result(found) for found in kept]}


def recall(engine: Engine, connection: Connection, user: User, ask: Ask) -> Recalled:
    ranker = ranker_of(user.ranker)
    with metrics.stage("embed"):
        query = read_query(engine.embedder, ask.text, ask.earlier, ask.at)
    pool, standing, degraded = gather(engine, connection, user, ask, query)
    with metrics.stage("rank"):
        keys = sorted(pool)
        ranking = ranker.rank(query, keys, [pool[key] for key in keys])
        order = np.argsort(-ranking.scores, kind="stable")[: int((ranking.scores >= ask.min_score).sum())]
        scored = list(
            zip(np.array(keys, np.int64)[order].tolist(), ranking.scores[order].tolist(), strict=True)
        )
    with metrics.stage("recheck"):
        rules = _Rules(ask, Horizon.at(engine.clock(), user.retention))
        found = recheck(connection, user, scored, ask.limit, rules.allowed, rules.outdated)
        near = [
            (key, score) for key, score in standing if score >= STANDING_SIMILARITY and key not in ask.skip
        ]
        preferences = recheck(connection, user, near, len(near), rules.allowed, rules.outdated)
    if ask.explain:
        for result in found:
            members = (keys.index(memory.key) for memory in (result.memory, *result.folded))
            result.explain = ranking.explain(max(members, key=lambda position: ranking.scores[position]))
    name = ranker.name
    if engine.settings.reranker == "claude" and judge(engine, connection, user, ask.text, ask.session, found):
        name += f"+{engine.settings.claude_model}"
    return Recalled(
        [result for result in found if result.score >= ask.min_score], name, preferences, degraded
    )


def gather(
    engine: Engine, connection: Connection, user: User, ask: Ask, query: Query
) -> tuple[dict[int, bytes], Hits, bool]:
    """The pool's signatures, the nearest standing preferences, and whether Qdrant was out of reach."""
    labels = [[label] for label in metadata_labels(ask.metadata or {})]
    if ask.kinds:
        labels.append([f"kind:{kind}" for kind in ask.kinds])
    if ask.as_of:
        labels.append(labels_until(ask.as_of))
    lookups = query.lookups(ask.skipped + max(ask.limit - 100, 0) // 2, labels)
    if ask.standing:
        lookups.append(Lookup(query.dense, ask.standing, [[STANDING]]))
    # Read first: a row indexed between the two reads is then in one of them.
    pool = unindexed_candidates(engine, connection, user, ask.text, ask.skip)
    try:
        with metrics.stage("query"):
            hits = engine.index.search(user.id, lookups)
    except IndexUnavailable:
        if connection.scalar(_ANY_SIGNED, {"owner": user.id}) is None:
            return pool, [], False  # a new store has no collection yet, and nothing was missed
        metrics.FALLBACKS["index"].inc()
        return pool, [], True
    standing = hits.pop() if ask.standing else []
    return pool | load_pool(engine, connection, user, hits, ask.skip), standing, False


@dataclass(frozen=True, slots=True)
class _Rules:
    ask: Ask
    horizon: Horizon

    def outdated(self, memory: MemoryRow) -> bool:
        as_of = self.ask.as_of
        return memory.status == "outdated" and (as_of is None or (memory.valid_until or as_of) <= as_of)

    def allowed(self, memory: MemoryRow) -> bool:
        ask = self.ask
        if memory.status == "withdrawn" or self.horizon.has_passed(memory):
            return False
        if memory.form != "passage" and self.outdated(memory):
            return False  # a passage is still what was said, so it is only marked
        if (ask.as_of and memory.at > ask.as_of) or (ask.kinds and memory.kind not in ask.kinds):
            return False
        return not ask.metadata or ask.metadata.items() <= orjson.loads(memory.meta).items()


@lru_cache(maxsize=64)
def ranker_of(stored: str | None) -> Ranker:
    return Ranker.from_json(stored) if stored else Ranker.shipped()


def useful(found: Sequence[Found]) -> dict[int, float]:
    relevant = [result for result in found[:MAX_USES] if result.score >= RELEVANT]
    return {memory.key: result.score for result in relevant for memory in (result.memory, *result.folded)}


def present_result(found: Found) -> Result:
    result = cast(Result, present(found.memory))
    result["score"] = round(found.score, 6)
    result["status"] = "outdated" if found.outdated else "current"
    for repeat in found.folded:
        if repeat.text == found.memory.text:
            result["sources"] += [s for s in orjson.loads(repeat.sources) if s not in result["sources"]]
    if found.explain is not None:
        result["explain"] = found.explain
    return result

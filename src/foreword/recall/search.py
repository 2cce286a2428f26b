"""The read path, stage by stage. Searches, contexts and the agent's tools all recall through here."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Self

from pydantic import Field, model_validator
from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.contracts.fields import (
    Collections,
    Id,
    Kind,
    LocalTime,
    MetadataFilter,
    Request,
    Scopes,
    Storable,
    Time,
    Tokens,
)
from foreword.contracts.replies import Results
from foreword.engine import Engine
from foreword.errors import IndexUnavailable
from foreword.index.filters import NO_FILTER, Filter, read_filter
from foreword.index.points import STANDING, labels_until, scope_labels
from foreword.index.protocol import Hits, Lookup
from foreword.index.signature import asks
from foreword.ingest.remasking import find_collections, find_masked
from foreword.language.heads import Want
from foreword.reader import ready_reader
from foreword.recall.candidates import load_pool, unindexed_candidates
from foreword.recall.judge import judge
from foreword.recall.latest import Links
from foreword.recall.query import DOCUMENTS, SHARED, Query, read_query
from foreword.recall.ranker import RELEVANT, Ranker, Ranking
from foreword.recall.recheck import Found, recheck
from foreword.recall.results import present_results, with_latest_words
from foreword.recall.rules import Rules
from foreword.recall.wants import lookups_for, want_of, wanted_rows
from foreword.store.keys import turns_after
from foreword.store.owners import unknown_among
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.tables import memories, signatures
from foreword.store.users import Access, User, find_session, nobody
from foreword.store.views import EVERY_SCOPE, View
from foreword.text.dates import on_clock
from foreword.text.terms import terms
from foreword.text.tokens import estimate_tokens

MAX_USES = 20
MAX_REFERENCES = 8  # passages of documents and memories of collections, in one turn
LEADING_REFERENCES = 2
SEARCH_LINKS = 0.3  # the least strength of a link that a search follows
STANDING_SIMILARITY = 0.2  # the embedder puts unrelated texts near 0

_ANY_SIGNED = select(signatures.c.memory).where(signatures.c.owner == bindparam("owner")).limit(1)
_ANY_DOCUMENT = (
    select(memories.c.key)
    .where(memories.c.owner == bindparam("owner"), memories.c.document.is_not(None))
    .limit(1)
)


class Search(Request):
    user_id: Id
    query: Annotated[str, Field(min_length=1, max_length=100_000), Storable]
    limit: int = Field(10, ge=1, le=200)
    budget_tokens: Tokens | None = Field(None, description="For the results' text; the tenant's by default.")
    min_score: float = Field(0, ge=0, le=1)
    at: LocalTime | None = Field(None, description='When the query is asked, which anchors "last week".')
    as_of: Time | None = Field(None, description="Answer as things stood then.")
    kinds: Annotated[list[Kind], Field(min_length=1, max_length=3)] | None = None
    metadata: MetadataFilter | None = None
    since: Time | None = Field(None, description="Only what is from this time or later.")
    until: Time | None = Field(None, description="Only what is from this time or earlier.")
    scopes: Scopes | None = Field(None, description="Only these, the session's and what has no scope.")
    session_id: Id | None = Field(None, description="The session whose view this takes, and whose use it is.")
    collections: Collections = Field(
        default_factory=list, description="To search along with the user's memory."
    )
    explain: bool = False
    preview: bool = Field(False, description="Only looking: no result counts as used.")

    @model_validator(mode="after")
    def _filter_is_understood(self) -> Self:
        read_filter(self.metadata or {}, self.since, self.until)
        return self


@dataclass(frozen=True, slots=True)
class Ask:
    text: str
    at: datetime
    limit: int
    min_score: float = 0
    earlier: Sequence[str] = ()
    as_of: datetime | None = None
    kinds: Sequence[str] | None = None
    filter: Filter = NO_FILTER
    view: View = EVERY_SCOPE
    skip: Container[int] = range(0)  # keys of the turns that the prompt has verbatim
    skipped: int = 0  # about how many memories that is
    standing: int = 0  # how many standing preferences to look for besides
    session: int | None = None
    collections: Sequence[User] = ()
    explain: bool = False
    for_model: bool = False  # then recall fits the kind of question, and an earlier asking of it is no use


@dataclass(slots=True)
class Recalled:
    found: list[Found]
    ranker: str
    standing: list[Found] = field(default_factory=list)
    degraded: bool = False
    want: Want = "other"
    wanted: list[Found] = field(default_factory=list)
    answerable: float = 0

    def rows(self) -> list[MemoryRow]:
        everything = (*self.found, *self.standing, *self.wanted)
        return [row for found in everything for row in (found.memory, *found.folded)]


def search(engine: Engine, access: Access, request: Search) -> Results:
    now = engine.clock()
    with engine.db.read() as connection:
        user = find_masked(engine, connection, access, request.user_id)
        collections = find_collections(engine, connection, access, request.collections)
        if user is None and not collections:
            return {"results": [], **unknown_among(request.collections, collections)}
        user = user or nobody(connection, access, request.user_id)
        session = find_session(connection, user, request.session_id) if request.session_id else None
        ask = Ask(
            request.query,
            request.at or on_clock(request.as_of or now, user.utc_offset),
            request.limit,
            request.min_score,
            as_of=request.as_of,
            kinds=request.kinds,
            filter=read_filter(request.metadata or {}, request.since, request.until),
            view=access.view(request.scopes or () if request.session_id else request.scopes, session),
            session=session.id if session else None,
            collections=collections,
            explain=request.explain,
        )
        recalled = recall(engine, connection, user, ask)
        links = Links(connection, recalled.rows(), rules_of(ask, user, now).allowed, SEARCH_LINKS)
    if recalled.degraded:
        raise IndexUnavailable("Qdrant is out of reach, so a search would miss what is stored")
    room = user.policy.budget_tokens if request.budget_tokens is None else request.budget_tokens
    chosen = with_latest_words(
        recalled.found, links, request.limit, room, lambda row: estimate_tokens(row.text)
    )
    if not (access.read_only or request.preview):
        engine.uses.record(user, ask.session, useful([found for found, _ in chosen]), now)
    return {"results": present_results(chosen, links), **unknown_among(request.collections, collections)}


def rules_of(ask: Ask, user: User, now: datetime) -> Rules:
    return Rules(Horizon.at(now, user.retention), ask.as_of, ask.kinds, ask.filter, ask.view)


def recall(engine: Engine, connection: Connection, user: User, ask: Ask) -> Recalled:
    ranker = ranker_of(user.ranker, engine.space)
    with metrics.stage("embed"):
        query = read_query(engine.embedder, ask.text, ask.earlier, ask.at, is_stored=ask.for_model)
        want = want_of(ready_reader(engine, connection), query) if ask.for_model else "other"
    besides = (
        [Lookup(query.dense, ask.standing, [[STANDING]])] if ask.standing and not query.small_talk else []
    )
    pool, extra, degraded = gather(
        engine, connection, user, ask, query, [*besides, *lookups_for(want, query)]
    )
    standing = extra.pop(0) if besides and extra else []
    ranking, scored = _rank(ranker, query, pool, ask.min_score)
    with metrics.stage("recheck"):
        rules = rules_of(ask, user, engine.clock())
        found = recheck(connection, user, scored, ask.limit, rules.allowed, rules.outdated)
        near = [
            (key, score) for key, score in standing if score >= STANDING_SIMILARITY and key not in ask.skip
        ]
        preferences = recheck(connection, user, near, len(near), rules.allowed, rules.outdated)
        rows = wanted_rows(connection, user, want, query, extra[0] if extra else [], ask.session, ask.view)
        wanted = [
            Found(row, 0, rules.outdated(row))
            for row in rows
            if rules.allowed(row) and row.key not in ask.skip
        ]
    if ask.for_model:
        found = _without_earlier_askings(found, query)
    if ask.explain:
        _explain(found, ranking)
    references, missed = _references(engine, connection, user, ask, query, rules)
    found = _merged([result for result in found if not result.memory.document], references, ask)
    name = ranker.name
    if engine.settings.reranker == "claude" and judge(engine, connection, user, ask.text, ask.session, found):
        name += f"+{engine.settings.claude_model}"
    return Recalled(
        [result for result in found if result.score >= ask.min_score],
        name,
        preferences,
        degraded or missed,
        want,
        wanted,
        ranking.shared.get("answerable", 0),
    )


def _rank(ranker: Ranker, query: Query, pool: dict[int, bytes], min_score: float) -> tuple[Ranking, Hits]:
    with metrics.stage("rank"):
        ranking = ranker.rank(query, pool)
        return ranking, ranking.best(min_score)


def _explain(found: Sequence[Found], ranking: Ranking) -> None:
    for result in found:
        members = (ranking.positions[memory.key] for memory in (result.memory, *result.folded))
        result.explain = ranking.explain(max(members, key=lambda position: ranking.scores[position]))


def _references(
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
    ranking, scored = _rank(ranker_of(user.ranker, engine.space), query, pool, ask.min_score)
    limit, found = min(ask.limit, MAX_REFERENCES) if ask.for_model else ask.limit, []
    for owner, (own, _, _) in zip(owners, gathered, strict=True):
        theirs = [pair for pair in scored if pair[0] in own]
        checked = recheck(connection, owner, theirs, limit, rules.allowed, rules.outdated)
        found += [result for result in checked if owner.collection or result.memory.document]
    if ask.explain:
        _explain(found, ranking)
    return sorted(found, key=lambda result: -result.score)[:limit], any(missed for _, _, missed in gathered)


def _merged(own: list[Found], references: list[Found], ask: Ask) -> list[Found]:
    """By score. In a prompt, only the first few references may take room from the user's own memories."""
    if not references:
        return own
    if not ask.for_model:
        return sorted([*own, *references], key=lambda result: -result.score)[: ask.limit]
    relevant = [result for result in references if result.score >= RELEVANT]
    leading = sorted([*own, *relevant[:LEADING_REFERENCES]], key=lambda result: -result.score)
    return [*leading, *relevant[LEADING_REFERENCES:]]


def _without_earlier_askings(found: list[Found], query: Query) -> list[Found]:
    """The same question is no answer, and nor is what only stands beside it."""
    wanted, rows = set(terms(query.text)), [result.memory for result in found]
    short = [row for row in rows if row.role == "user" and len(row.text) <= 2 * len(query.text)]
    askings = [
        row.key
        for row in short
        if row.form == "passage" and asks(row.text) and set(terms(row.text)) == wanted
    ]
    beside = {turns_after(key, distance) for key in askings for distance in (-1, 1)}
    return [
        result
        for result, row in zip(found, rows, strict=True)
        if row.key not in askings
        and not (row.key in beside and row.role != "user" and wanted.isdisjoint(terms(row.text)))
    ]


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
    pool = unindexed_candidates(
        engine, connection, user, ask.text, ask.skip, rules_of(ask, user, engine.clock())
    )
    try:
        with metrics.stage("query"):
            hits = engine.index.search(user.id, narrowed)
    except IndexUnavailable:
        if connection.scalar(_ANY_SIGNED, {"owner": user.id}) is None:
            return pool, [], False  # a new store has no collection yet, and nothing was missed
        metrics.FALLBACKS["index"].inc()
        return pool, [], True
    return (
        pool | load_pool(engine, connection, user, hits[: len(lookups)], ask.skip),
        hits[len(lookups) :],
        False,
    )


@lru_cache(maxsize=64)
def ranker_of(stored: str | None, space: str) -> Ranker:
    return Ranker.from_json(stored) if stored else Ranker.shipped(space)


def useful(found: Sequence[Found]) -> dict[int, float]:
    relevant = [result for result in found[:MAX_USES] if result.score >= RELEVANT]
    return {memory.key: result.score for result in relevant for memory in (result.memory, *result.folded)}

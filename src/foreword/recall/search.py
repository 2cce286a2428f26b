"""`/v1/search`: the request, and its results with their latest words."""

from typing import Annotated, Self

from pydantic import Field, model_validator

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
from foreword.index.filters import read_filter
from foreword.ingest.remasking import find_collections, find_masked
from foreword.recall.ask import Ask
from foreword.recall.latest import Links
from foreword.recall.pipeline import recall, useful
from foreword.recall.results import present_results, with_latest_words
from foreword.store.owners import unknown_among
from foreword.store.sessions import find_session
from foreword.store.users import Access, nobody
from foreword.text.dates import on_clock
from foreword.text.tokens import estimate_tokens

SEARCH_LINKS = 0.3  # the least strength of a link that a search follows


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
        links = Links(connection, recalled.rows(), ask.rules(user, now).allowed, SEARCH_LINKS)
    if recalled.degraded:
        raise IndexUnavailable("Qdrant is out of reach, so a search would miss what is stored")
    room = user.policy.budget_tokens if request.budget_tokens is None else request.budget_tokens
    chosen = with_latest_words(
        recalled.found, links, request.limit, room, lambda row: estimate_tokens(row.text)
    )
    if not (access.read_only or request.preview):
        engine.uses.record(user, ask.session, useful([found for found, _ in chosen]), now)
    return {"results": present_results(chosen, links), **unknown_among(request.collections, collections)}

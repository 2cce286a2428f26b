"""The prompt that a question would get as the first turn of a new session, with nothing stored."""

from dataclasses import dataclass, replace
from functools import partial

from pydantic import Field
from sqlalchemy import Connection

from foreword.contracts.fields import Collections, Id, Request, Scopes, Text
from foreword.contracts.replies import Context
from foreword.engine import Engine
from foreword.errors import NotFound
from foreword.ingest.remasking import find_collections, find_masked
from foreword.prompt.caller import ContextRequest
from foreword.prompt.context import no_session, plan
from foreword.prompt.draft import Draft
from foreword.prompt.loader import Loader
from foreword.prompt.stored import StoredMessage
from foreword.recall.ask import Ask, Recalled
from foreword.recall.pipeline import recall
from foreword.store.keys import message_key
from foreword.store.users import Access, User
from foreword.text.content import content_tokens
from foreword.text.dates import on_clock


class Question(Request):
    user_id: Id
    question: Text
    scopes: Scopes = Field(default=[])
    collections: Collections = Field(default=[])


@dataclass
class _Supposing(Loader):
    """A loader whose session holds only the question."""

    question: str = ""

    def messages(self, first: int, last: int, *, latest_request: bool = False) -> list[StoredMessage]:
        return [
            StoredMessage(message_key(0, 0), "request", None, content_tokens(self.question), self.question)
        ]


def plan_trial(
    engine: Engine, connection: Connection, access: Access, asked: Question
) -> tuple[Draft, Context]:
    if (user := find_masked(engine, connection, access, asked.user_id)) is None:
        raise NotFound("user_id: there is no such user")
    # A model as the reranker would store its verdicts, and their cost.
    user = replace(user, policy=user.policy.model_copy(update={"allow_claude": False}))
    shared = find_collections(engine, connection, access, asked.collections)
    loader = _Supposing(connection, user, engine.clock(), shared, question=asked.question)
    request = ContextRequest.model_validate(asked.model_dump(exclude={"question"}) | {"session_id": "trial"})
    search = partial(_search, engine, connection, user)
    return plan(loader, search, no_session(access, loader.now), access, request)


def _search(engine: Engine, connection: Connection, user: User, ask: Ask) -> Recalled:
    return recall(engine, connection, user, replace(ask, at=on_clock(ask.at, user.utc_offset)))

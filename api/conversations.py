"""Messages in, prompts out; sessions and users."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader, ScopedWriter
from foreword.contracts.fields import Id
from foreword.contracts.replies import (
    Context,
    Erased,
    Page,
    Profile,
    Results,
    Scopes,
    SessionDetail,
    SessionEntry,
    Stored,
    UserDetail,
    UserEntry,
)
from foreword.forget.erasure import Erase, Rewind, erase, rewind
from foreword.ingest.messages import add_messages
from foreword.ingest.shapes import NewMessages
from foreword.prompt.caller import ContextRequest
from foreword.prompt.context import assemble
from foreword.prompt.pinned import profile
from foreword.recall import browse, directory
from foreword.recall.search import Search, search

router = APIRouter(tags=["conversations"])


@router.post("/search", response_model=Results)
async def search_memories(caller: Reader, body: Search) -> Response:
    """A user's memories that bear on the query, best first."""
    return await caller.recall(search, body)


@router.post("/context", response_model=Context)
async def assemble_context(caller: Reader, body: ContextRequest) -> Response:
    """The request to send to the model for the session's next turn."""
    return await caller.recall(assemble, body)


@router.post("/messages", response_model=Stored)
def store_messages(caller: ScopedWriter, body: NewMessages) -> Response:
    """Answers once all the messages are durable. A retry with the same ids stores nothing twice."""
    return caller.answer(add_messages, body)


@router.post("/rewind", response_model=Erased)
def rewind_session(caller: ScopedWriter, body: Rewind) -> Response:
    """Take a session back to a message, and forget what came after it."""
    return caller.answer(rewind, body)


@router.post("/erase", response_model=Erased)
def erase_data(caller: ScopedWriter, body: Erase) -> Response:
    """Erase a message, a session, a scope or a user, with all that was derived from it."""
    return caller.answer(erase, body)


@router.get("/users", response_model=Page[UserEntry])
def list_users(caller: Reader, finding: Annotated[directory.Finding, Query()]) -> Response:
    return caller.answer(directory.list_users, finding)


@router.get("/user", response_model=UserDetail)
def read_user(caller: Reader, user_id: Id) -> Response:
    """How much is kept of one user. Answers 404 for an id that Foreword does not know."""
    return caller.answer(directory.get_user, user_id)


@router.get("/scopes", response_model=Scopes)
def list_scopes(caller: Reader, user_id: Id) -> Response:
    """The user's scopes by name, each with how much it holds."""
    return caller.answer(browse.list_scopes, user_id)


@router.get("/profile", response_model=Profile)
def read_profile(caller: Reader, user_id: Id, scope: Id | None = None) -> Response:
    """The pinned block that a new session in the scope would get, as data and as text."""
    return caller.answer(profile, user_id, scope)


@router.get("/sessions", response_model=Page[SessionEntry])
def list_sessions(caller: Reader, listing: Annotated[directory.SessionListing, Query()]) -> Response:
    return caller.answer(directory.list_sessions, listing)


@router.get("/sessions/{session_id:path}", response_model=SessionDetail)
def read_session(caller: Reader, session_id: Id, listing: Annotated[browse.UserListing, Query()]) -> Response:
    """A session's summary and its latest turns."""
    return caller.answer(browse.get_session, session_id, listing)

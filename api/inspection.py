"""What the inspector's pages read, beside the routes that every client has. None of them changes anything."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader
from foreword.contracts.inspection import Conversation, Explanation, Fate, Reach, Subject, Trial
from foreword.contracts.jobs import Runs
from foreword.contracts.replies import Memory, Page
from foreword.inspection import conversation, explanation, passages, subjects
from foreword.jobs import status
from foreword.prompt.trial import Question

router = APIRouter(prefix="/inspector", tags=["inspector"])


@router.get("/key")
def read_reach(caller: Reader) -> Reach:
    """What the caller's own key may do."""
    access = caller.access
    writes = list(access.writes) if access.is_narrow else None
    return Reach(
        tenant=access.tenant,
        user_id=access.user,
        scope=access.scope,
        read_only=access.read_only,
        writes=writes,
    )


@router.get("/conversation", response_model=Conversation)
def read_conversation(caller: Reader, span: Annotated[conversation.Span, Query()]) -> Response:
    """A session's turns, oldest first, each with its number and its receipts."""
    return caller.answer(conversation.read_conversation, span)


@router.get("/receipts/{receipt_id}", response_model=Explanation)
def explain_receipt(caller: Reader, receipt_id: str) -> Response:
    """The turn that a prompt serves, and the fate of each of that turn's candidates at the time."""
    return caller.answer(explanation.explain_receipt, receipt_id)


@router.get("/receipts/{receipt_id}/memories/{memory_id}", response_model=Fate)
def explain_memory(caller: Reader, receipt_id: str, memory_id: str) -> Response:
    """Where a prompt held any given memory, or why it did not."""
    return caller.answer(explanation.explain_memory, receipt_id, memory_id)


@router.get("/subjects", response_model=Page[Subject])
def list_subjects(caller: Reader, listing: Annotated[subjects.SubjectListing, Query()]) -> Response:
    """A user's statements, in groups that are joined by links to later words."""
    return caller.answer(subjects.list_subjects, listing)


@router.get("/passages", response_model=Page[Memory])
def list_passages(caller: Reader, listing: Annotated[passages.PassageListing, Query()]) -> Response:
    """A document's passages, from its start."""
    return caller.answer(passages.list_passages, listing)


@router.post("/trial", response_model=Trial)
def try_question(caller: Reader, body: Question) -> Response:
    """The prompt that a question would get as the first turn of a new session. Nothing is stored."""
    return caller.answer(explanation.try_question, body)


@router.get("/runs", response_model=Runs)
def list_runs(caller: Reader) -> Response:
    """The latest runs of each nightly job, and what they did for the tenant."""
    return caller.answer(status.list_runs)

"""Keeping memory true: the review queue, undoing a replacement, and feedback."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader, ScopedWriter
from foreword.contracts.replies import Memory, Page
from foreword.contracts.review import Accepted, Noted, Proposal
from foreword.curation import feedback, review
from foreword.curation.undo import undo, unlink

router = APIRouter(tags=["review"])


@router.get("/review", response_model=Page[Proposal])
def list_proposals(caller: Reader, listing: Annotated[review.ProposalListing, Query()]) -> Response:
    """What is in doubt, newest first. None of it reaches a prompt."""
    return caller.answer(review.list_proposals, listing)


@router.post("/review", response_model=Proposal)
def propose_memory(caller: ScopedWriter, body: review.NewProposal) -> Response:
    """Propose a memory, which waits until someone accepts it."""
    return caller.answer(review.propose_memory, body)


@router.post("/review/{proposal_id}/accept", response_model=Accepted)
def accept_proposal(
    caller: ScopedWriter, proposal_id: str, body: review.Acceptance | None = None
) -> Response:
    return caller.answer(review.accept, proposal_id, body or review.Acceptance())


@router.post("/review/{proposal_id}/reject", status_code=204)
def reject_proposal(caller: ScopedWriter, proposal_id: str) -> Response:
    """It is not proposed again."""
    return caller.answer(review.reject, proposal_id)


@router.post("/memories/{memory_id}/undo", response_model=Memory)
def undo_replacement(caller: ScopedWriter, memory_id: str) -> Response:
    """Takes either side of a replacement or of a request to forget, and gives what is current again."""
    return caller.answer(undo, memory_id)


@router.delete("/memories/{memory_id}/links/{other_id}", status_code=204)
def cut_link(caller: ScopedWriter, memory_id: str, other_id: str) -> Response:
    """Says that neither is a later word on the other. They are not linked again."""
    return caller.answer(unlink, memory_id, other_id)


@router.post("/feedback", response_model=Noted)
def give_feedback(caller: ScopedWriter, body: feedback.Feedback) -> Response:
    """Counts towards utility. `wrong` with a `memory_id` also withdraws that memory."""
    return caller.answer(feedback.give_feedback, body)

"""A tenant's budgets and retention."""

from fastapi import APIRouter, Response

from foreword.api.access import Reader, Writer
from foreword.contracts.fields import Id
from foreword.ingest import policies
from foreword.store.policy import Choices, Policy, Retention

router = APIRouter(tags=["policy"])


@router.get("/policy", response_model=Policy)
def read_policy(caller: Reader) -> Response:
    return caller.answer(policies.get_policy)


@router.patch("/policy", response_model=Policy)
def change_policy(caller: Writer, body: Choices) -> Response:
    """Changes only the fields that are given."""
    return caller.answer(policies.set_policy, body)


@router.get("/retention", response_model=Retention)
def read_retention(caller: Reader, user_id: Id | None = None) -> Response:
    return caller.answer(policies.get_retention, user_id)


@router.put("/retention", response_model=Retention)
def set_retention(caller: Writer, body: policies.NewRetention) -> Response:
    """For the tenant, or for one user in its place. A `user_id` alone returns that user to the tenant's."""
    return caller.answer(policies.set_retention, body)

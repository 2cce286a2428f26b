"""The shapes of replies about the review queue and feedback."""

from typing import Literal

from typing_extensions import TypedDict

from foreword.contracts.replies import Memory, Source

ProposalType = Literal["fact", "replacement", "edge", "memory"]


class Proposal(TypedDict):
    id: str
    user_id: str
    collection: str | None  # where it goes if accepted, in place of the user's memory
    scope: str | None
    type: ProposalType
    text: str
    quote: str | None
    reason: str
    sources: list[Source]
    created_at: str


class Accepted(TypedDict):
    id: str
    type: ProposalType
    memory: Memory | None  # the one that is now current; none for an edge


class Noted(TypedDict):
    memories: list[str]  # whose utility it counts towards
    withdrawn: list[str]

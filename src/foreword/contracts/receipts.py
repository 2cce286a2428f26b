"""The shapes of replies about receipts."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from foreword.contracts.formats import Format
from foreword.contracts.replies import Tokens

Decision = Literal["shown", "already_shown", "not_relevant", "over_budget"]
Via = Literal["ranker", "standing", "question", "link"]


class Candidate(TypedDict):
    memory_id: str
    score: float
    tier: str
    tokens: int
    via: Via  # only the ranker's scores are chances. `question`: gathered for a total, an agenda and the like
    decision: Decision
    needed: NotRequired[float]  # the score that it needed, given its length and tier


class Outline(TypedDict):
    preview: bool
    rebuilt: list[str]  # why it does not extend the request before it
    degraded: bool
    tokens: Tokens


class Selection(Outline):
    ranker: str | None
    candidates: list[Candidate]
    did_not_fit: list[str]  # in the pinned block, when this receipt chose it


class ReceiptEntry(Outline):
    id: str
    at: str


class Receipt(Selection):
    id: str
    at: str
    user_id: str
    session_id: str
    previous_id: str | None
    format: Format
    model: str | None
    request: dict[str, Any]
    redacted: bool  # something in it was since erased or has expired, so `request` is not as it was sent
    skills: dict[str, str]
    pinned: list[str]
    recalled: list[str]
    turns_left_out: int  # neither verbatim nor summarised, because of the ceiling on history
    turns_excerpted: list[int]


class Comparison(TypedDict):
    extends: bool  # the second request begins with all of the first, so it finds that in the cache
    shared_blocks: int
    broke_at: str | None  # none also where an erasure hides the place
    before: Any
    after: Any
    rebuilt: list[str]

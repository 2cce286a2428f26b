"""The shapes of the replies that the inspector's pages are drawn from."""

from typing import Any, Literal

from typing_extensions import TypedDict

from foreword.contracts.receipts import Candidate, Comparison, ReceiptEntry
from foreword.contracts.replies import Memory, MemoryLink, SessionEntry, Tokens, TurnEntry

# Where a prompt holds a memory. `turn` is among the session's own turns, and `words` is in another entry.
Place = Literal["pinned", "recalled", "earlier", "turn", "words"]
Absence = Literal[
    "not_yet",
    "out_of_view",
    "withdrawn",
    "outdated",
    "candidate",
    "did_not_fit",
    "degraded",
    "no_search",
    "ranked_low",
]


class Reach(TypedDict):
    tenant: str
    user_id: str | None
    scope: str | None
    read_only: bool
    writes: list[str] | None  # the collections that it is granted to write to; null if it needs no grant


class NumberedTurn(TurnEntry):
    number: int  # from 1
    receipts: list[ReceiptEntry]  # of the prompts that end with it, oldest first
    reply_to: str | None  # the receipt of the prompt that a reply answers


class Conversation(SessionEntry):
    turns: list[NumberedTurn]
    next_turn: int | None


class Fate(TypedDict):
    """What became of one memory, as things stood when the prompt was made."""

    memory_id: str
    text: str | None  # as it was then; none once it is erased or has expired, or if the key may not read it
    collection: str | None
    scope: str | None
    since: list[str]  # what has been done to it since
    place: Place | None
    absence: Absence | None
    candidate: Candidate | None


class Selected(TypedDict):
    fates: list[Fate]  # of the turn's candidates
    lines: dict[str, str]  # the id of the memory behind each entry of the prompt
    pinned_blocks: int  # at the start of the first user turn
    collections: list[str]  # that the prompt draws on


class Explanation(Selected):
    turn: int | None  # the number of the user's turn that the prompt serves
    question: str | None
    chosen_in: str | None  # the receipt that recalled for that turn, an earlier one inside a tool loop
    comparison: Comparison | None  # with the previous request, while its receipt is kept


class Trial(Selected):
    request: dict[str, Any]
    tokens: Tokens
    degraded: bool


class Subject(TypedDict):
    present: list[str]  # the ids of the statements that hold now
    statements: list[Memory]  # the latest, oldest first
    links: list[MemoryLink]
    size: int

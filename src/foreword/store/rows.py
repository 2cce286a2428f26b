"""A typed row for each table that is read whole, with the table's columns in order.

`sql.fetch` reads them, and `tables.py` says what the columns mean.
"""

from datetime import date, datetime
from typing import Literal, NamedTuple

from foreword.contracts.fields import Author, Kind, Tier
from foreword.contracts.review import ProposalType
from foreword.text.dates import on_clock

Form = Literal["passage", "fact", "profile", "preference", "instruction"]
Category = Literal["safety", "profile", "instruction", "preference", "fact", "task", "done", "event"]
LinkKind = Literal["later", "cut", "twin", "states", "context", "refusal", "withdrew"]
Status = Literal["current", "outdated", "withdrawn"]
Role = Literal["user", "assistant", "tool", "app", "agent", "document"]  # whose words a memory holds
MessageRole = Literal["user", "assistant", "system"]
Step = Literal["request", "reply", "result", "system"]
Job = Literal["index", "extract", "compress", "consolidate", "expire", "purge", "reindex"]
# Fresh messages use the first two lanes and imports the next two, so neither waits for the other.
Lane = Literal["index", "model", "bulk", "backfill", "nightly"]


class TenantRow(NamedTuple):
    tenant: str
    policy: str
    skills: str
    ranker: str | None


class UserRow(NamedTuple):
    tenant: str
    id: int
    name: str
    created_at: datetime
    revision: int
    retention: str | None
    skills: str
    utc_offset: int
    chosen_retention: str | None
    mask_after: int | None
    collection: str | None


class SessionRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    name: str
    created_at: datetime
    last_at: datetime
    next_turn: int
    unsummarised: int
    summary: str
    summary_end: int
    last_receipt: int | None
    secret_turns: str = "[]"
    scope: str | None = None

    @property
    def is_unplaced(self) -> bool:
        """Asking for a context makes a session, but only its first message settles that it has no scope."""
        return self.scope is None and not self.next_turn


class MessageRow(NamedTuple):
    tenant: str
    key: int
    owner: int
    session: int
    name: str
    role: MessageRole
    step: Step
    speaker: str | None
    digest: str | None
    quotes_memory: bool | None
    chars: int
    tokens: int
    at: datetime
    created_at: datetime
    content: str
    utc_offset: int
    author: Author | None
    meta: str | None


class MemoryRow(NamedTuple):
    tenant: str
    key: int
    owner: int
    kind: Kind
    form: Form
    role: Role
    speaker: str | None
    tier: Tier
    status: Status
    version: int
    at: datetime
    created_at: datetime
    used_at: datetime
    moved_at: datetime
    expires_at: datetime | None
    valid_until: datetime | None
    replaced_by: int | None
    slot: str | None
    pin: int | None
    unindexed: bool | None
    digest: str | None
    meta: str
    sources: str
    quote: str | None
    text: str
    utc_offset: int
    category: Category | None
    worth: float | None
    change: float | None
    subject: str | None
    scope: str | None
    collection: str | None
    document: str | None
    section: str | None
    position: int | None

    @property
    def local_at(self) -> datetime:
        return on_clock(self.at, self.utc_offset)


class EvidenceRow(NamedTuple):
    tenant: str
    owner: int
    memory: int
    message: int
    quote: str


class LinkRow(NamedTuple):
    tenant: str
    owner: int
    memory: int
    other: int
    kind: LinkKind
    strength: float


class UseRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    memory: int
    session: int | None
    day: date | None
    complaint: bool
    score: float
    at: datetime


class VerdictRow(NamedTuple):
    tenant: str
    owner: int
    memory: int
    question: str
    judge: str
    session: int | None
    query: str
    score: float
    at: datetime


class EventRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    memory: int
    action: str
    actor: str
    at: datetime
    detail: str
    text: str | None


class LineRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    memory: int | None
    version: int | None
    session: int | None
    observation: str | None
    text: str


class ReceiptRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    session: int
    at: datetime
    layout: str
    reasons: str


class ProposalRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    message: int | None
    memory: int | None
    digest: str
    type: ProposalType
    body: str
    reason: str
    created_at: datetime
    scope: str | None


class RefusalRow(NamedTuple):
    tenant: str
    owner: int
    digest: str
    version: int


class NoteRow(NamedTuple):
    tenant: str
    owner: int
    name: str
    version: int
    text: str
    updated_at: datetime


class EntityRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    name: str
    folded: str
    type: str | None
    description: str | None
    curated: bool


class EdgeRow(NamedTuple):
    tenant: str
    owner: int
    id: int
    source: int
    target: int
    type: str
    message: int | None
    created_at: datetime


class WorkRow(NamedTuple):
    tenant: str
    id: int
    owner: int | None
    job: Job
    kind: str
    lane: Lane
    name: str | None
    payload: str
    created_at: datetime
    due_at: datetime
    requests: int
    attempts: int
    lease: str | None
    failed: bool
    error: str | None
    causes: str | None


class SpaceRow(NamedTuple):
    space: str
    model: str
    size: int
    ready: bool
    seen_at: datetime | None
    count_after: datetime | None
    heads: bytes | None
    chosen_at: datetime | None

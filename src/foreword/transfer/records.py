"""What `POST /v1/import` accepts. A file may come from anywhere, so every field is checked."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from foreword.contracts.documents import MAX_DOCUMENT_PASSAGES
from foreword.contracts.fields import (
    MAX_MESSAGE_CHARS,
    CollectionName,
    Id,
    Kind,
    LocalTime,
    Metadata,
    NoNul,
    Request,
    Storable,
    Text,
    Tier,
    Time,
)
from foreword.contracts.graph import NewEdge, NewEntity
from foreword.ingest.memories import MemoryFields
from foreword.ingest.notes import NewNotes
from foreword.ingest.shapes import Message
from foreword.store.keys import MAX_PASSAGES
from foreword.store.policy import Retention
from foreword.store.rows import Category, Form, LinkKind, Role, Status
from foreword.store.tables import memories
from foreword.transfer.names import Cited, MemoryName

VERSION = 2

Words = Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE_CHARS), Storable, NoNul]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Chance = Annotated[float, Field(ge=0, le=1.001)]
Figure = Annotated[float, Field(ge=-1e6, le=1e6)]
Count = Annotated[int, Field(ge=1, le=10**9)]


def _known_version(version: int) -> int:
    if not 1 <= version <= VERSION:
        raise ValueError(f"this Foreword reads only versions 1 to {VERSION} of the export format")
    return version


class Record(Request):
    type: str
    user_id: Id


class Citation(Request):
    session_id: Id
    message_id: Id

    @property
    def cited(self) -> Cited:
        return self.session_id, self.message_id


class NewMessage(Record, Message):
    """A line of a transcript. It goes through the whole pipeline."""

    session_id: Id
    scope: Id | None = None


class ForeignMemory(Record, MemoryFields):
    """A memory from another product."""

    slot: None = None
    origin: Id  # its id there
    outdated: bool = False


class Header(Record):
    version: Annotated[int, AfterValidator(_known_version)]
    created_at: Time
    retention: Retention | None = None
    chosen_retention: Retention | None = None  # by the user's own key
    skills: dict[Id, bool] = Field({}, max_length=1_000)


class Session(Record):
    session_id: Id
    scope: Id | None = None
    created_at: Time
    last_at: Time


class Use(Request):
    """In a session, on a day outside any session, or with neither in a session that is gone."""

    session_id: Id | None = None
    day: date | None = None
    score: Figure
    at: Time


class Verdict(Request):
    session_id: Id | None = None
    question: Id
    judge: Id
    query: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS), Storable, NoNul]
    score: Figure
    at: Time


class Evidence(Citation):
    quote: Words


class Held(Request):
    """What passages and facts both have."""

    text: Words
    role: Role
    speaker: Id | None = None
    tier: Tier
    status: Status
    at: LocalTime
    created_at: Time
    used_at: Time
    moved_at: Time
    expires_at: Time | None = None
    valid_until: Time | None = None
    metadata: Metadata = Field(default_factory=dict)
    uses: list[Use] = Field(default_factory=list)
    verdicts: list[Verdict] = Field(default_factory=list)

    @model_validator(mode="after")
    def _outdated_has_end(self) -> Self:
        if self.status == "outdated" and self.valid_until is None:
            raise ValueError("valid_until: is needed with the status outdated")
        return self


HELD_COLUMNS = [name for name in Held.model_fields if name in memories.c]


class Passage(Held):
    part: int = Field(ge=0, lt=MAX_PASSAGES)


class ExportedMessage(NewMessage):
    id: Id
    received_at: Time
    digest: Digest | None = None  # of the content as it was first sent; none once it is blanked
    passages: list[Passage] = Field(default_factory=list, max_length=MAX_PASSAGES)

    @model_validator(mode="before")
    @classmethod
    def _translate(cls, message: Any) -> Any:
        """Its content is as a store held it, understood or not."""
        return message

    @model_validator(mode="after")
    def _parts_differ(self) -> Self:
        if len({passage.part for passage in self.passages}) < len(self.passages):
            raise ValueError("passages: two have the same part")
        return self


class Observed(Request):
    text: Words
    cites: list[Id] = Field(min_length=1)
    role: Id
    speaker: Id | None = None
    at: Time
    weight: Figure


class Summary(Record):
    session_id: Id
    through: Id  # the last message that it covers
    observations: list[Observed] = Field(max_length=1_000)


def _not_a_passage(name: str) -> str:
    if name.count("/") == 2 and int(name.rpartition("/")[2]) < MAX_PASSAGES:
        raise ValueError("names a passage, which belongs in its message's record")
    return name


FactName = Annotated[MemoryName, AfterValidator(_not_a_passage)]


class Fact(Record, Held):
    id: FactName
    kind: Kind
    form: Form
    slot: Id | None = None
    scope: Id | None = None
    quote: Words | None = None
    digest: Digest | None = None
    evidence: list[Evidence] = Field(default_factory=list)
    category: Category | None = None
    worth: Chance | None = None
    change: Chance | None = None
    subject: Digest | None = None
    document: Id | None = None
    section: Words | None = None
    position: Annotated[int, Field(ge=0, lt=MAX_DOCUMENT_PASSAGES)] | None = None


DOCUMENT_COLUMNS = ("document", "section", "position")
READ_COLUMNS = ("category", "worth", "change", "subject")


class Linked(Record):
    memory: MemoryName
    other: MemoryName
    kind: LinkKind
    strength: Chance


class Replacement(Record):
    memory: MemoryName
    by: MemoryName


class Event(Record):
    memory: MemoryName
    number: Count  # among its memory's events
    action: Id
    actor: Id
    at: Time
    detail: Metadata = Field(default_factory=dict)
    mentions: dict[Id, MemoryName] = Field(default_factory=dict, max_length=16)  # details that are memories
    text: Words | None = None


class Refusal(Record):
    digest: Digest
    version: Count = 1  # of the normal form that the digest was made from


class Note(Record, NewNotes):
    version: Count
    updated_at: Time


class Entity(Record):
    entity: NewEntity
    curated: bool


class Edge(Record):
    edge: NewEdge
    message: Citation | None = None
    created_at: Time


class ProposedMemory(Request):
    proposes: Literal["memory"]
    text: Text
    collection: CollectionName | None = None


class ProposedFact(Request):
    proposes: Literal["fact"]
    text: Words
    quote: Words
    form: Form


class ProposedEdge(NewEdge):
    proposes: Literal["edge"]
    text: Words
    quote: Words


class ProposedReplacement(Request):
    proposes: Literal["replacement"]
    older: FactName
    newer: FactName


class Proposal(Record):
    body: Annotated[
        ProposedMemory | ProposedFact | ProposedEdge | ProposedReplacement, Field(discriminator="proposes")
    ]
    reason: Words
    scope: Id | None = None
    digest: Digest
    message: Citation | None = None
    memory: MemoryName | None = None
    created_at: Time

    @model_validator(mode="after")
    def _fact_has_message(self) -> Self:
        if self.body.proposes == "fact" and self.message is None:
            raise ValueError("message: a proposed fact needs the message that it quotes")
        return self


class Pending(Record):
    """Extraction that had not run yet."""

    messages: list[Citation] = Field(default_factory=list, max_length=1_000)
    reply: Citation | None = None
    memory: FactName | None = None


class Receipt(Record):
    """For reading only: it records what another service sent."""

    receipt: dict[str, Any]


class End(Record):
    records: Count
    reread: bool = True  # its facts are an older reader's, as in every export of version 1

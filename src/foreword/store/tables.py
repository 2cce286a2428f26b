"""The schema, the same on SQLite and PostgreSQL. JSON is kept as text, since JSONB reorders keys."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import BigInteger, Double, Index, Integer, UniqueConstraint, column
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

# Row ids end up in the index and in the broker, so SQLite must never reuse one.
NEVER_REUSED = {"sqlite_autoincrement": True}
Big: Any = BigInteger().with_variant(Integer, "sqlite")


def serial() -> Any:
    return Field(default=None, primary_key=True, sa_type=Big)


def given_key() -> Any:
    return Field(primary_key=True, sa_type=Big, sa_column_kwargs={"autoincrement": False})


def belongs_to(target: str, **options: Any) -> Any:
    """Deleting the target deletes this row, which is how erasure reaches what was derived."""
    options.setdefault("index", not options.get("primary_key"))
    return Field(foreign_key=target, ondelete="CASCADE", sa_type=Big, **options)


def _partial(name: str, *columns: str, where: Any) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


class Base(SQLModel, registry=registry()):
    """With a registry of its own, so that an application's SQLModel tables never mix with these."""


class Tenanted(Base):
    tenant: str


class Tenants(Tenanted, table=True):
    tenant: str = Field(primary_key=True)
    policy: str = "{}"
    skills: str = "[]"  # enabled unless a user says otherwise
    ranker: str | None = None


class Keys(Tenanted, table=True):
    id: str = Field(primary_key=True)
    digest: str = Field(unique=True)
    label: str
    read_only: bool
    user_name: str | None
    created_at: datetime
    revoked_at: datetime | None = None
    scope: str | None = None
    grants: str | None = None  # the collections that it reads, and those that it writes


class Users(Tenanted, table=True):
    __table_args__ = (
        UniqueConstraint("tenant", "name"),
        _partial("ix_users_collections", "tenant", "collection", where=column("collection").is_not(None)),
        _partial("ix_users_unmasked", "tenant", where=column("mask_after").is_not(None)),
        NEVER_REUSED,
    )
    id: int = serial()
    name: str
    created_at: datetime
    revision: int = 0  # raised by every removal, so that work begun before it can tell
    retention: str | None = None
    skills: str = "{}"  # name: enabled, over the tenant's default
    utc_offset: int = 0  # in minutes, of their latest dated message
    chosen_retention: str | None = None  # by a key bound to the user, so it only shortens the horizons
    mask_after: int | None = Field(default=None, sa_type=Big)  # later messages may have unmasked passages
    collection: str | None = None  # its name, if the row is a collection: see `store/owners.py`


class Owned(Tenanted):
    owner: int = belongs_to("users.id")


class Sessions(Owned, table=True):
    __table_args__ = (UniqueConstraint("owner", "name"), NEVER_REUSED)
    id: int = serial()
    name: str
    created_at: datetime
    last_at: datetime
    next_turn: int = 0
    unsummarised: int = 0  # characters
    summary: str = "[]"  # ids of lines
    summary_end: int = 0  # the first turn that the summary does not cover
    last_receipt: int | None = Field(default=None, sa_type=Big)
    secret_turns: str = "[]"  # the latest turns that held a secret
    scope: str | None = None


class Messages(Owned, table=True):
    __table_args__ = (
        UniqueConstraint("session", "name"),
        Index("ix_messages_by_key", "owner", "key"),
        _partial("ix_messages_quoting", "owner", where=column("quotes_memory").is_not(None)),
    )
    key: int = given_key()
    owner: int = belongs_to("users.id", index=False)
    session: int = belongs_to("sessions.id", index=False)
    name: str
    role: str
    step: str  # request, reply, result (of a tool) or system
    speaker: str | None
    digest: str | None  # None once blanked
    quotes_memory: bool | None  # true for the result of one of Foreword's own tools
    chars: int
    tokens: int
    at: datetime
    created_at: datetime
    content: str
    utc_offset: int  # in minutes, on the speaker's clock
    author: str | None  # "agent" for a user-role turn that a program wrote
    meta: str | None  # which its memories take


class Turns(Tenanted, table=True):
    """How the gateway knows a turn when it is resent. A row holds no text or name, and outlives erasure."""

    __table_args__ = (
        Index("ix_turns_by_mark", "mark", "id"),
        Index("ix_turns_by_chain", "chain", "tip", "id"),
        NEVER_REUSED,
    )
    id: int = serial()
    message: int | None = Field(foreign_key="messages.key", ondelete="SET NULL", unique=True, sa_type=Big)
    mark: int = Field(sa_type=Big)  # a digest of the user's name and of what the turn says
    chain: int = Field(sa_type=Big)  # a digest of the history that first held it, up to it
    position: int  # in that history
    is_reply: bool
    live: bool  # the gateway saw it happen, as a request's last turn or as the reply
    tip: bool  # it is the last of its session
    twins: int  # other chats that may have been given this very reply to the same opening


class Aliases(Tenanted, table=True):
    """Digests of the ids that the Responses API gave a reply and its items."""

    digest: int = given_key()
    mark: int = Field(sa_type=Big)
    turn: int | None = Field(foreign_key="turns.id", ondelete="SET NULL", index=True, sa_type=Big)


class Memories(Tenanted, table=True):
    __table_args__ = (
        Index("ix_memories_by_key", "owner", "key"),
        Index("ix_memories_by_date", "owner", "at", "key"),
        Index("ix_memories_by_use", "owner", "tier", "used_at"),
        Index("ix_memories_by_age", "owner", "created_at"),
        _partial("ix_memories_unindexed", "owner", "key", where=column("unindexed").is_not(None)),
        _partial("ix_memories_pinned", "owner", "pin", "at", where=column("pin").is_not(None)),
        _partial("ix_memories_expiring", "owner", "expires_at", where=column("expires_at").is_not(None)),
        _partial("ix_memories_by_digest", "owner", "digest", where=column("digest").is_not(None)),
        _partial("ix_memories_by_slot", "owner", "slot", where=column("slot").is_not(None)),
        _partial("ix_memories_by_category", "owner", "category", "at", where=column("category").is_not(None)),
        _partial("ix_memories_by_subject", "owner", "subject", "at", where=column("subject").is_not(None)),
        _partial(
            "ix_memories_by_document", "owner", "document", "position", where=column("document").is_not(None)
        ),
        _partial("ix_memories_replaced", "replaced_by", where=column("replaced_by").is_not(None)),
    )
    key: int = given_key()
    owner: int = belongs_to("users.id", index=False)
    kind: str
    form: str
    role: str
    speaker: str | None
    tier: str
    status: str
    version: int  # raised whenever a prompt would show it differently
    at: datetime
    created_at: datetime
    used_at: datetime
    moved_at: datetime
    expires_at: datetime | None
    valid_until: datetime | None
    replaced_by: int | None = Field(sa_type=Big)
    slot: str | None
    pin: int | None  # its priority in the pinned block
    unindexed: bool | None  # true or NULL, to keep the partial index small
    digest: str | None  # of a fact's normal form
    meta: str
    sources: str
    quote: str | None  # the user's words, where `text` is a paraphrase
    text: str
    utc_offset: int  # in minutes, on the speaker's clock
    category: str | None  # what kind of statement it is, once it has been read
    worth: float | None = Field(sa_type=Double)  # the chance that it is worth keeping
    change: float | None = Field(sa_type=Double)  # the chance that it reports a change
    subject: str | None  # a digest of what it gives a value to, if a replacement rule can tell
    scope: str | None
    collection: str | None  # its owner's name, if that is a collection
    document: str | None  # the name of the document that it is a passage of
    section: str | None
    position: int | None  # in the document


class OfMemory(Owned):
    memory: int = belongs_to("memories.key", primary_key=True)


class Signatures(OfMemory, table=True):
    """A memory's vectors and ranking features under one embedding model."""

    __table_args__ = (Index("ix_signatures_by_version", "space", "version"),)
    space: str = Field(primary_key=True)
    signature: bytes
    version: int = 1  # see `index/points.py`


class Evidence(OfMemory, table=True):
    message: int = belongs_to("messages.key", primary_key=True, index=True)
    quote: str


class Links(OfMemory, table=True):
    """How `other` bears on `memory`. `store/links.py` has the kinds."""

    other: int = belongs_to("memories.key", primary_key=True, index=True)
    kind: str = Field(primary_key=True)
    strength: float = Field(sa_type=Double)


class Uses(Owned, table=True):
    """A memory's best score in a session, or on a day outside any. An import may have lost both."""

    __table_args__ = (
        UniqueConstraint("memory", "session", "complaint"),
        UniqueConstraint("memory", "day", "complaint"),
        NEVER_REUSED,
    )
    id: int = serial()
    memory: int = belongs_to("memories.key", index=False)
    session: int | None = Field(sa_type=Big)  # the use still counts once the session is erased
    day: date | None
    complaint: bool  # kept apart, or the use that it complains of would outweigh it
    score: float = Field(sa_type=Double)
    at: datetime


class Verdicts(OfMemory, table=True):
    """How useful a memory was for a query, according to Claude or to feedback."""

    question: str = Field(primary_key=True)  # a digest of the query
    judge: str = Field(primary_key=True)
    session: int | None = belongs_to("sessions.id")
    query: str
    score: float = Field(sa_type=Double)
    at: datetime


class Events(Owned, table=True):
    __table_args__ = (NEVER_REUSED,)
    id: int = serial()
    memory: int = Field(sa_type=Big, index=True)  # outlives the memory, without its text
    action: str
    actor: str
    at: datetime
    detail: str
    text: str | None


class Lines(Owned, table=True):
    """Immutable pieces of prompts: a memory as shown, a summary's observation, a caller's system text."""

    id: int = given_key()
    memory: int | None = belongs_to("memories.key")
    version: int | None
    session: int | None = belongs_to("sessions.id")
    observation: str | None  # an observation's citations, speaker and weight
    text: str


class Receipts(Owned, table=True):
    id: int = given_key()
    session: int = belongs_to("sessions.id")
    at: datetime
    layout: str
    reasons: str


class Proposals(Owned, table=True):
    """The review queue. Nothing here reaches a prompt."""

    __table_args__ = (UniqueConstraint("owner", "digest"), NEVER_REUSED)
    id: int = serial()
    message: int | None = belongs_to("messages.key")
    memory: int | None = belongs_to("memories.key")
    digest: str
    type: str
    body: str
    reason: str
    created_at: datetime
    scope: str | None


class Refusals(Tenanted, table=True):
    """Digests of what was rejected, edited or deleted, so that extraction does not bring it back."""

    owner: int = belongs_to("users.id", primary_key=True)
    digest: str = Field(primary_key=True)
    version: int  # of the normal form that the digest was made from


class Notes(Tenanted, table=True):
    owner: int = belongs_to("users.id", primary_key=True)
    name: str = Field(primary_key=True)
    version: int
    text: str
    updated_at: datetime


class Entities(Owned, table=True):
    __table_args__ = (UniqueConstraint("owner", "folded"), NEVER_REUSED)
    id: int = serial()
    name: str
    folded: str
    type: str | None
    description: str | None
    curated: bool  # written by the application, rather than only named by an accepted proposal


class Edges(Owned, table=True):
    __table_args__ = (UniqueConstraint("source", "type", "target"), NEVER_REUSED)
    id: int = serial()
    source: int = belongs_to("entities.id", index=False)
    target: int = belongs_to("entities.id")
    type: str
    message: int | None = belongs_to("messages.key")
    created_at: datetime


class Skills(Tenanted, table=True):
    tenant: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    version: str = Field(primary_key=True)
    description: str
    body: str
    added_at: datetime  # the version added last is current


class SkillFiles(Tenanted, table=True):
    tenant: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    version: str = Field(primary_key=True)
    path: str = Field(primary_key=True)
    content: bytes


class Work(Tenanted, table=True):
    __table_args__ = (
        Index("ix_work_due", "lane", "failed", "due_at"),
        Index("ix_work_turns", "lane", "failed", "tenant", "owner", "due_at"),
        NEVER_REUSED,
    )
    id: int = serial()
    owner: int | None = belongs_to("users.id")
    job: str
    kind: str  # names the class of its payload
    lane: str
    name: str | None = Field(unique=True)  # work with one name is queued once
    payload: str  # keys and cursors, never text
    created_at: datetime
    due_at: datetime
    requests: int = 0  # raised when it is asked for again, so that a run under way is followed by another
    attempts: int = 0
    lease: str | None = None
    failed: bool = False
    error: str | None = None
    causes: str | None = None  # the `traceparent` of each span that queued it, with spaces between


class Tallies(Tenanted, table=True):
    """Counters that every process adds to."""

    tenant: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    labels: str = Field(primary_key=True)
    value: float = Field(sa_type=Double)


class Erasures(Tenanted, table=True):
    """A log of digests, which a restore replays."""

    id: str = Field(primary_key=True)
    at: datetime
    user_digest: str
    session_digest: str | None
    message_digest: str | None
    memory: int | None = Field(sa_type=Big)
    document_digest: str | None


class Ticks(Base, table=True):
    """When the schedule last fired each job, for all tenants."""

    job: str = Field(primary_key=True)
    fired_at: datetime


class Spaces(Base, table=True):
    """The embedding models that the store has vectors for."""

    space: str = Field(primary_key=True)
    model: str
    size: int
    ready: bool  # its vectors have been built
    seen_at: datetime | None = None  # when a process last served from it
    count_after: datetime | None = None  # its points are not counted again before this
    heads: bytes | None = None  # fitted here, for a model that ships with none
    chosen_at: datetime | None = None  # when the operator made it the model to start with


metadata = Base.metadata
tenants = metadata.tables["tenants"]
api_keys = metadata.tables["keys"]
users = metadata.tables["users"]
sessions = metadata.tables["sessions"]
messages = metadata.tables["messages"]
turns = metadata.tables["turns"]
aliases = metadata.tables["aliases"]
memories = metadata.tables["memories"]
signatures = metadata.tables["signatures"]
evidence = metadata.tables["evidence"]
links = metadata.tables["links"]
uses = metadata.tables["uses"]
verdicts = metadata.tables["verdicts"]
events = metadata.tables["events"]
lines = metadata.tables["lines"]
receipts = metadata.tables["receipts"]
proposals = metadata.tables["proposals"]
refusals = metadata.tables["refusals"]
notes = metadata.tables["notes"]
entities = metadata.tables["entities"]
edges = metadata.tables["edges"]
skills = metadata.tables["skills"]
skill_files = metadata.tables["skillfiles"]
work = metadata.tables["work"]
tallies = metadata.tables["tallies"]
erasures = metadata.tables["erasures"]
ticks = metadata.tables["ticks"]
spaces = metadata.tables["spaces"]

"""The shapes of the main replies. The client shares them, so nothing heavy is imported here."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

T = TypeVar("T")
Kind = Literal["episodic", "semantic", "procedural"]
Tier = Literal["recent", "consolidated", "archived"]


class Page(TypedDict, Generic[T]):
    results: list[T]
    next_cursor: str | None


class Source(TypedDict):
    session_id: str
    message_id: str


class Memory(TypedDict):
    id: str
    text: str
    kind: Kind
    form: Literal["passage", "fact", "profile", "preference", "instruction"]
    category: (
        Literal["safety", "profile", "instruction", "preference", "fact", "task", "done", "event"] | None
    )
    tier: Tier
    status: Literal["current", "outdated", "withdrawn"]
    role: Literal["user", "assistant", "tool", "app", "agent", "document"]
    speaker: str | None
    quote: str | None
    at: str
    slot: str | None
    scope: str | None
    expires_at: str | None
    metadata: dict[str, Any]
    sources: list[Source]
    collection: str | None
    document: str | None
    section: str | None  # of the document: its headings, or its page


class Result(Memory):
    score: float
    mark: NotRequired[Literal["later", "earlier", "declined", "pasted"]]
    later: NotRequired[list[str]]  # the ids of the latest words on it, which come before it
    explain: NotRequired[dict[str, float]]


class Unknown(TypedDict):
    unknown_collections: NotRequired[list[str]]  # named, but never written to


class Results(Unknown):
    results: list[Result]


class Event(TypedDict):
    memory_id: str
    action: str
    at: str
    actor: str
    detail: dict[str, Any]
    text: str | None


class MemoryLink(TypedDict):
    earlier: str
    later: str
    replaced: bool  # the earlier one is outdated by it, and not only shown with it


class History(TypedDict):
    results: list[Event]
    versions: list[Memory]
    links: list[MemoryLink]
    forgotten: bool  # it was withdrawn on the user's request, which can be undone


class Stored(TypedDict):
    ids: list[str]
    stored: int
    duplicates: int


class Tokens(TypedDict):
    total: int
    tools: int
    system: int
    skills: int
    memory: int
    pinned: int
    recalled: int
    summary: int
    history: int


class Context(Unknown):
    request: dict[str, Any]
    receipt_id: str | None
    tokens: Tokens
    rebuilt: list[str]
    degraded: bool


class Erased(TypedDict):
    messages: int
    memories: int
    sessions: int


class Notes(TypedDict):
    name: str
    text: str
    version: int
    updated_at: str | None


class ToolResult(TypedDict):
    content: str
    is_error: bool


class Profile(TypedDict):
    """What a session that began now would have pinned."""

    user_id: str
    slots: dict[str, str]
    pinned: list[Memory]
    did_not_fit: list[Memory]
    tokens: int
    text: str


class UserEntry(TypedDict):
    user_id: str
    created_at: str
    last_at: str
    sessions: int
    messages: int
    memories: int


class UserDetail(UserEntry):
    notes: list[str]  # their names
    edges: int


class ScopeEntry(TypedDict):
    scope: str
    sessions: int
    memories: int


class Scopes(TypedDict):
    results: list[ScopeEntry]


class SessionEntry(TypedDict):
    user_id: str
    session_id: str
    scope: str | None
    created_at: str
    last_at: str
    length: int  # in turns
    summary: str
    summarised_turns: int
    unsummarised_characters: int


class TurnEntry(TypedDict):
    id: str
    role: str
    name: str | None
    author: Literal["agent"] | None
    content: Any
    metadata: dict[str, Any]
    at: str
    summarised: bool
    removed: bool


class SessionDetail(SessionEntry):
    turns: list[TurnEntry]  # the latest, oldest first; the cursor leads to earlier ones
    next_cursor: str | None


class SkillEntry(TypedDict):
    name: str
    description: str
    version: str
    versions: list[str]  # oldest first
    enabled: bool


class Skills(TypedDict):
    results: list[SkillEntry]


class Imported(TypedDict):
    stored: int
    duplicates: int  # here already, or deleted here since
    skipped: int  # receipts, what has expired, and what names a message or memory that is not here

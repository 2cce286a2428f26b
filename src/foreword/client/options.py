"""The optional fields of calls that have many. Each means what it means in the HTTP API."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict

from foreword.contracts.documents import DocumentFormat
from foreword.contracts.formats import Format
from foreword.contracts.replies import Kind, Tier

Time = datetime | str


class Paging(TypedDict, total=False):
    limit: int | None
    cursor: str | None


class Finding(Paging, total=False):
    contains: str | None
    order: Literal["created", "active"] | None


class ContextOptions(TypedDict, total=False):
    format: Format
    system: str | Sequence[Mapping[str, Any]] | None
    tools: Sequence[Mapping[str, Any]] | None
    model: str | None
    scopes: Sequence[str] | None
    budget_tokens: int | None
    collections: Sequence[str] | None
    memory_tools: bool
    preview: bool


class SearchOptions(TypedDict, total=False):
    limit: int | None
    budget_tokens: int | None
    min_score: float | None
    at: Time | None
    as_of: Time | None
    since: Time | None
    until: Time | None
    scopes: Sequence[str] | None
    kinds: Sequence[Kind] | None
    metadata: Mapping[str, Any] | None
    collections: Sequence[str] | None
    explain: bool
    preview: bool


class _MemoryFields(TypedDict, total=False):
    kind: Kind | None
    expires_at: Time | None
    metadata: Mapping[str, Any] | None


class MemoryOptions(_MemoryFields, total=False):
    collection: str | None
    slot: str | None
    scope: str | None
    at: Time | None


class MemoryChanges(_MemoryFields, total=False):
    if_text: str
    text: str


class DocumentOptions(TypedDict, total=False):
    scope: str | None
    format: DocumentFormat | None
    metadata: Mapping[str, Any] | None


class MemoryFilters(Paging, total=False):
    collection: str | None
    document: str | None
    kind: Kind | None
    tier: Tier | None
    slot: str | None
    scope: str | None
    contains: str | None
    status: Literal["current", "outdated", "withdrawn", "any"] | None


class Horizons(TypedDict, total=False):
    recent_days: float | None
    consolidated_days: float | None
    archived_days: float | None
    max_age_days: float | None


class PolicyChanges(TypedDict, total=False):
    budget_tokens: int
    pinned_tokens: int
    recall_tokens: int
    history_tokens: int
    window_tokens: int | None
    skill_tokens: int
    retention: Horizons
    allow_claude: bool
    mask_secrets: bool
    secret_patterns: list[str]

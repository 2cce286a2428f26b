"""What each tenant chooses for itself."""

from functools import lru_cache
from typing import Annotated

import orjson
from pydantic import AfterValidator, Field
from sqlalchemy import Connection, select

from foreword.contracts.fields import Request, Storable, Tokens
from foreword.store.rows import TenantRow
from foreword.store.sql import fetch, to_json, upsert
from foreword.store.tables import tenants
from foreword.text.secrets import Masking, compile_pattern

Days = Annotated[float, Field(gt=0, le=36_500)] | None


def _compiles(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


Pattern = Annotated[str, Field(max_length=500), Storable, AfterValidator(_compiles)]


class Retention(Request):
    """How long an unused memory of each tier is kept, and how long any memory is."""

    recent_days: Days = None
    consolidated_days: Days = None
    archived_days: Days = None
    max_age_days: Days = None

    def shortened(self, other: "Retention") -> "Retention":
        """The nearer of each pair of horizons."""
        pairs = {name: (days, getattr(other, name)) for name, days in self}
        return Retention(**{name: min(filter(None, pair), default=None) for name, pair in pairs.items()})


class Choices(Request):
    """The part of a policy that the tenant's own keys may change."""

    budget_tokens: Tokens = 8_000
    pinned_tokens: Tokens = 3_500
    recall_tokens: Tokens = 4_500
    history_tokens: Annotated[int, Field(ge=500, le=1_000_000)] = 32_000
    window_tokens: Annotated[int, Field(ge=8_000, le=100_000_000)] | None = None
    skill_tokens: Tokens = 5_000
    retention: Retention = Retention()
    allow_claude: bool = True
    mask_secrets: bool = True
    secret_patterns: Annotated[list[Pattern], Field(max_length=20)] = Field(default_factory=list)

    @property
    def masking(self) -> Masking:
        return Masking(self.mask_secrets, tuple(self.secret_patterns))


class Policy(Choices):
    claude_dollars_per_month: Annotated[float, Field(ge=0)] | None = 100
    allow_mcp_writes: bool = False
    requests_per_minute: Annotated[int, Field(ge=1)] = 60_000


@lru_cache(maxsize=1024)
def parse_policy(stored: str | None) -> Policy:
    return Policy.model_validate_json(stored or "{}")


def policy_of(connection: Connection, tenant: str) -> Policy:
    return parse_policy(connection.scalar(select(tenants.c.policy).where(tenants.c.tenant == tenant)))


def lock_tenant(connection: Connection, tenant: str) -> TenantRow:
    """The tenant's row, made if need be, and held until the transaction ends."""
    connection.execute(upsert(connection, tenants).values(tenant=tenant).on_conflict_do_nothing())
    [row] = fetch(connection, TenantRow, select(tenants).filter_by(tenant=tenant).with_for_update())
    return row


def set_tenant(connection: Connection, tenant: str, **columns: object) -> None:
    lock_tenant(connection, tenant)
    connection.execute(tenants.update().where(tenants.c.tenant == tenant).values(columns))


def change_policy(connection: Connection, tenant: str, changes: Choices) -> Policy:
    """Apply the fields that `changes` was given. Only chosen fields are stored, so defaults can improve."""
    chosen = orjson.loads(lock_tenant(connection, tenant).policy) | changes.model_dump(exclude_unset=True)
    set_tenant(connection, tenant, policy=to_json(chosen))
    return policy_of(connection, tenant)

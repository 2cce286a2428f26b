"""What a job is handed, and what it hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from foreword.store.rows import Lane


@dataclass(frozen=True)
class Item:
    """One row of work. Without an owner, it concerns a whole tenant, or all of them."""

    tenant: str
    owner: int | None
    lane: Lane
    payload: dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    handled: Mapping[str, int] = field(default_factory=dict)
    more: dict[str, Any] | None = None  # the payload of the next batch
    wait: timedelta = timedelta()  # before that batch

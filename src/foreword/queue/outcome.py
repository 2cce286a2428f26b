"""What a job is handed, and what it hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Generic, TypeVar

from foreword.store.payloads import Payload
from foreword.store.rows import Lane

TURN_SECONDS = 0.25  # after this long, a job that can stop hands back the rest as `more`
P = TypeVar("P", bound=Payload, covariant=True)


@dataclass(frozen=True)
class Item(Generic[P]):
    """One row of work. Without an owner, it concerns a whole tenant, or all of them."""

    tenant: str
    owner: int | None
    lane: Lane
    payload: P


@dataclass(frozen=True)
class Outcome:
    handled: Mapping[str, int] = field(default_factory=dict)
    more: Payload | None = None  # the next batch
    wait: timedelta = timedelta()  # before that batch


Result = Outcome | Exception | None  # None if the turn ended before the item was begun

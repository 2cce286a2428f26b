"""What Foreword needs of Qdrant, whether it runs in-process or as a server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

AT = "at"  # the field of numbers that holds a memory's time
SCOPED = "scoped"  # the label of every point that has a scope


class Range(NamedTuple):
    field: str
    bounds: Mapping[str, float]  # by gte, gt, lte or lt


class Sparse(NamedTuple):
    indices: list[int]
    values: list[float]


@dataclass(frozen=True, slots=True)
class Point:
    key: int
    owner: int  # the user's row id, which belongs to exactly one tenant
    labels: list[str]  # opaque filter values, never a user's text
    dense: list[float]
    sparse: Sparse
    numbers: Mapping[str, list[float]] = field(default_factory=dict)  # under opaque names


@dataclass(frozen=True, slots=True)
class Lookup:
    """One nearest-neighbour query. A point must have one label of every group in `labels`."""

    vector: list[float] | Sparse
    limit: int
    labels: Sequence[Sequence[str]] = ()
    key: int | None = None  # look at this point alone
    scopes: Sequence[str] | None = None  # labels, of which a point that is `SCOPED` must have one
    ranges: Sequence[Range] = ()  # a point from before points had numbers passes them all


Hits = list[tuple[int, float]]  # key and score, best first


class Index(Protocol):
    """Safe to share between threads. Every method raises `IndexUnavailable` when Qdrant is out of reach."""

    def search(self, owner: int, lookups: Sequence[Lookup]) -> list[Hits]:
        """Answer all lookups in one round trip, weighting keywords by the owner's own statistics."""

    def upsert(self, points: Sequence[Point]) -> None:
        """Store points; the next search sees them."""

    def delete(self, keys: Sequence[int]) -> None: ...

    def delete_owner(self, owner: int) -> None: ...

    def count(self) -> int: ...

    def optimize(self) -> None:
        """Build search structures for what was added. Searches go on meanwhile."""

    def drop(self) -> None:
        """Remove the collection. The next upsert makes a new one."""

    def close(self) -> None: ...

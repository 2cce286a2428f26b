"""What Foreword needs of Qdrant, whether it runs in-process or as a server."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol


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


@dataclass(frozen=True, slots=True)
class Lookup:
    """One nearest-neighbour query. A point must have one label of every group in `labels`."""

    vector: list[float] | Sparse
    limit: int
    labels: Sequence[Sequence[str]] = ()
    key: int | None = None  # look at this point alone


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

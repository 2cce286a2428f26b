"""Read a question or a turn once, for both Qdrant and the ranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from foreword.index.embedder import Embedder, Vectors, unit
from foreword.index.protocol import Lookup, Sparse
from foreword.recall.signature import split_words, term_hash
from foreword.text.dates import Period, periods
from foreword.text.terms import terms


@dataclass(frozen=True, slots=True)
class Query:
    vector: Vectors
    terms: list[int]
    periods: list[Period]

    @property
    def dense(self) -> list[float]:
        return [*self.vector.tolist()]

    def lookups(self, extra: int, labels: Sequence[Sequence[str]]) -> list[Lookup]:
        lookups = [Lookup(self.dense, 40 + extra, labels)]
        if self.terms:
            lookups.append(Lookup(Sparse(self.terms, [1.0] * len(self.terms)), 40 + extra, labels))
        return lookups


def read_query(embedder: Embedder, text: str, earlier: Sequence[str], at: datetime) -> Query:
    text = text[:2000]
    vector = unit(embedder.embed(split_words(text)).sum(axis=0))
    return Query(vector, sorted({term_hash(term) for term in terms(text)}), periods(text, at.date()))

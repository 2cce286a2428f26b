"""Score candidates with a few dozen named coefficients."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from foreword.index.embedder import Vectors
from foreword.recall.features import features
from foreword.recall.query import Query

RELEVANT = 0.1  # from this score, a memory is worth injecting and counts as used


@dataclass(frozen=True, slots=True)
class Ranking:
    scores: Vectors
    parts: dict[str, Vectors]

    def explain(self, position: int) -> dict[str, float]:
        return {name: float(part[position]) for name, part in self.parts.items()}


@dataclass(frozen=True, slots=True)
class Ranker:
    name: str
    weights: dict[str, float]

    @staticmethod
    @cache
    def shipped() -> "Ranker":
        return Ranker.from_json((files("foreword.recall") / "ranker.json").read_text())

    @staticmethod
    def from_json(text: str) -> "Ranker":
        return Ranker(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"

    def rank(self, query: Query, keys: Sequence[int], signatures: Sequence[bytes]) -> Ranking:
        if not keys:
            return Ranking(np.zeros(0, np.float32), {})
        parts = {
            name: self.weights[name] * value for name, value in features(query, keys, signatures).items()
        }
        return Ranking(1 / (1 + np.exp(-np.sum(list(parts.values()), axis=0))), parts)

"""Score candidates with a few dozen named coefficients.

A candidate's merit is a weighted sum of its features. Its score is the product of two probabilities: that
the pool holds anything useful at all, and that this candidate is useful if so, given its rivals' merits.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from operator import itemgetter

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from foreword.contracts.fields import describe_problems
from foreword.errors import Invalid
from foreword.index.protocol import Hits
from foreword.recall.features import Array, Features, describe
from foreword.recall.pool import twins_in
from foreword.recall.query import Query

MAX_NAME = 100
ECHO_LAG = 0.5
RELEVANT = 0.03  # from this score, a memory is worth injecting and counts as used
# The chance that "thanks" needs a memory. No labelled question says it, so it is not fitted.
SMALL_TALK = 0.001


@dataclass(frozen=True, slots=True)
class Ranking:
    scores: Array
    parts: dict[str, Array]
    shared: dict[str, float]
    positions: dict[int, int] = field(default_factory=dict)  # in those arrays, by key

    def best(self, min_score: float) -> Hits:
        scores = self.scores.tolist()
        scored = [(key, scores[at]) for key, at in self.positions.items() if scores[at] >= min_score]
        return sorted(scored, key=itemgetter(1), reverse=True)

    def explain(self, position: int) -> dict[str, float]:
        """The score is `answerable` times the logistic function of the sum of the other parts."""
        parts = {name: float(values[position]) for name, values in self.parts.items() if values[position]}
        return {name: round(part, 4) for name, part in (parts | self.shared).items()}


class Ranker(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    name: str = Field(min_length=1, max_length=MAX_NAME)
    weights: dict[str, float]
    answerable: dict[str, float]
    slope: float = Field(gt=0)  # from a lead in merit to log-odds
    offset: float

    @staticmethod
    @cache
    def shipped(space: str = "") -> "Ranker":
        """The one fitted to this space's embedding model, if there is one, else the default model's."""
        folder = files("foreword.recall")
        own = folder / f"ranker.{space}.json"
        return Ranker.from_json((own if own.is_file() else folder / "ranker.json").read_bytes())

    @staticmethod
    def from_json(text: str | bytes) -> "Ranker":
        try:
            return Ranker.model_validate_json(text)
        except ValidationError as error:
            raise Invalid(f"that is not a ranker: {describe_problems(error.errors())}") from None

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def rank(self, query: Query, pool: Mapping[int, bytes]) -> Ranking:
        """Score candidates, given as their signatures by key."""
        if not pool:
            return Ranking(np.zeros(0), {}, {})
        twins = twins_in(pool)
        keys = sorted(pool.keys() - twins.keys())
        ranking = self.score(describe(query, keys, [pool[key] for key in keys]), query.small_talk)
        positions = {key: position for position, key in enumerate(keys)}
        return replace(ranking, positions=positions | {key: positions[twin] for key, twin in twins.items()})

    def score(self, features: Features, small_talk: bool = False) -> Ranking:
        weights = np.array([self.weights.get(name, 0) for name in features.each])
        parts = np.array(list(features.each.values())) * weights[:, None]
        merits = parts.sum(axis=0)
        signs = pool_signs(features, merits)
        evidence = sum(self.answerable.get(name, 0) * sign for name, sign in signs.items())
        answerable = SMALL_TALK if small_talk else float(logistic(np.array(evidence)))
        rivals = self.offset - self.slope * signs["total_merit"]
        named = dict(zip(features.each, self.slope * parts, strict=True))
        # Where there is an answer, an earlier asking of the question comes after it.
        excess = np.maximum(merits - merits[features.competes].max() + ECHO_LAG, 0)
        named["echo"] = -self.slope * excess * (~features.competes & (answerable > 0.5))
        scores = answerable * logistic(self.slope * merits + named["echo"] + rivals)
        return Ranking(scores, named, {"rivals": rivals, "answerable": answerable})


def pool_signs(features: Features, merits: Array) -> dict[str, float]:
    return features.overall | {
        "total_merit": float(np.logaddexp.reduce(merits[features.competes])),
        "base": 1.0,
    }


def logistic(log_odds: Array) -> Array:
    probability: Array = np.exp(-np.logaddexp(0, -log_odds))
    return probability

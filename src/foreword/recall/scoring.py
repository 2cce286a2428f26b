"""The scoring stage of a recall: whose ranker it is, the pool's scores, and their reasons."""

from collections.abc import Sequence
from functools import lru_cache

from foreword import metrics
from foreword.index.protocol import Hits
from foreword.recall.query import Query
from foreword.recall.ranker import Ranker, Ranking
from foreword.recall.recheck import Found


@lru_cache(maxsize=64)
def ranker_of(stored: str | None, space: str) -> Ranker:
    return Ranker.from_json(stored) if stored else Ranker.shipped(space)


def rank_pool(ranker: Ranker, query: Query, pool: dict[int, bytes], min_score: float) -> tuple[Ranking, Hits]:
    with metrics.stage("rank"):
        ranking = ranker.rank(query, pool)
        return ranking, ranking.best(min_score)


def explain(found: Sequence[Found], ranking: Ranking) -> None:
    for result in found:
        members = (ranking.positions[memory.key] for memory in (result.memory, *result.folded))
        result.explain = ranking.explain(max(members, key=lambda position: ranking.scores[position]))

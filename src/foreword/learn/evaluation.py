"""Put a data set's questions to the real search, and measure what comes back."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from statistics import fmean

import numpy as np

from foreword.contracts.replies import Result
from foreword.engine import Engine
from foreword.learn.dataset import Dataset, Question, Source
from foreword.recall.ranker import RELEVANT
from foreword.recall.search import Search, search
from foreword.store.policy import Policy
from foreword.text.content import spoken
from foreword.text.tokens import estimate_tokens

FIRST_SOURCES = 10
FIRST_CHARS = 8_000
# The least that a source costs, so that scraps of many messages do not count as all of them.
SOURCE_CHARS = 300
RESULTS = 100

Figures = dict[str, float]


def evaluate(engine: Engine, dataset: Dataset) -> tuple[Figures, dict[str, Figures]]:
    """Figures for all the questions, and for each category."""
    lengths = {
        (user, session, message.id): sum(len(text) for _, text in spoken(message.role, message.content))
        for user, session, message in dataset.messages
    }
    measured: dict[str, list[Figures]] = defaultdict(list)
    milliseconds = []
    for question in dataset.questions:
        started = time.perf_counter()
        _search(engine, dataset, question, question.user, FIRST_SOURCES)
        milliseconds.append((time.perf_counter() - started) * 1000)
        measured[question.category].append(_measure(engine, dataset, question, lengths))

    overall = _average([row for rows in measured.values() for row in rows])
    overall["search_ms"] = round(float(np.median(milliseconds)), 1)
    overall["search_ms_p95"] = round(float(np.percentile(milliseconds, 95)), 1)
    return overall, {name: _average(measured[name]) for name in sorted(measured)}


def _measure(
    engine: Engine, dataset: Dataset, question: Question, lengths: dict[tuple[str, str, str | None], int]
) -> Figures:
    def recall(sources: Iterable[Source]) -> float:
        return 100 * len(question.evidence.intersection(sources)) / len(question.evidence)

    def cost(result: Result) -> int:
        floors = (
            min(SOURCE_CHARS, lengths.get((question.user, *source), 0)) for source in _sources([result])
        )
        return max(len(result["text"]), sum(floors))

    results = _search(engine, dataset, question, question.user, RESULTS)
    within = sum(spent <= FIRST_CHARS for spent in accumulate(map(cost, results)))
    injected = _injected(results)
    figures = {
        "recall_at_10": recall(list(dict.fromkeys(_sources(results)))[:FIRST_SOURCES]),
        "recall_at_8k": recall(_sources(results[:within])),
        "recall_injected": recall(_sources(injected)),
        "tokens": _tokens(injected),
    }
    if question.stranger:
        figures["tokens_wrong_user"] = _tokens(
            _injected(_search(engine, dataset, question, question.stranger, RESULTS))
        )
    return figures


def _search(engine: Engine, dataset: Dataset, question: Question, user: str, limit: int) -> list[Result]:
    request = {"user_id": user, "query": question.query, "at": question.at, "limit": limit}
    unbudgeted = Search.model_validate(request | {"budget_tokens": 10**6})
    return search(engine, dataset.access, unbudgeted)["results"]


def _sources(results: Iterable[Result]) -> Iterator[Source]:
    return (
        (source["session_id"], source["message_id"]) for result in results for source in result["sources"]
    )


def _injected(results: Sequence[Result]) -> Sequence[Result]:
    """The relevant results that fit one turn's default budget."""
    relevant = [result for result in results if result["score"] >= RELEVANT]
    spent = accumulate(estimate_tokens(result["text"]) for result in relevant)
    budget = Policy().recall_tokens
    return relevant[: sum(tokens <= budget for tokens in spent)]


def _tokens(results: Iterable[Result]) -> int:
    return sum(estimate_tokens(result["text"]) for result in results)


def _average(rows: Sequence[Figures]) -> Figures:
    return {"questions": len(rows)} | {name: round(fmean(row[name] for row in rows), 1) for name in rows[0]}

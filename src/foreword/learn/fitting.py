"""Fit a ranker, and find out on held-out users whether it beats the one in use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foreword.errors import Invalid
from foreword.learn.evaluation import FIRST_SOURCES, Figures
from foreword.learn.examples import Example, variations
from foreword.learn.regression import fit_ranker
from foreword.recall.ranker import Ranker
from foreword.store.keys import message_of

FOLDS = 5
MIN_QUESTIONS = 10
WINNING_MARGIN = 2  # standard errors of the gain in nDCG


@dataclass(frozen=True, slots=True)
class Fitted:
    ranker: Ranker
    wins: bool
    # By source: the held-out figures of the fitted ranker, and the current one's on the same questions.
    held_out: dict[str, Figures]
    current: dict[str, Figures]


def fit(name: str, examples: Sequence[Example], current: Ranker, *, from_scratch: bool) -> Fitted:
    if (answered := sum(bool(example.answers) for example in examples)) < MIN_QUESTIONS:
        raise Invalid(
            f"fitting needs {MIN_QUESTIONS} questions that have a useful memory, and found {answered}"
        )
    random = np.random.default_rng(0)
    families = [[example, *variations(example, random)] for example in examples]
    folds = _folds(examples)

    def fit_without(fold: int | None) -> Ranker:
        kept = [
            member for family, own in zip(families, folds, strict=True) if own != fold for member in family
        ]
        return fit_ranker(name, kept, None if from_scratch else current)

    rankers = {fold: fit_without(fold) for fold in set(folds)}
    new, old = defaultdict(list), defaultdict(list)
    for example, fold in zip(examples, folds, strict=True):
        if example.answers or example.missed:
            new[example.source].append(_quality(rankers[fold], example))
            old[example.source].append(_quality(current, example))
    gains = np.concatenate([np.subtract(new[source], old[source])[:, 1] for source in new])
    wins = gains.mean() > WINNING_MARGIN * gains.std() / np.sqrt(len(gains))
    return Fitted(fit_without(None), bool(wins), _summary(new), _summary(old))


def _folds(examples: Sequence[Example]) -> list[int]:
    """Users are held out whole. Of a single user, questions are."""
    groups: list[object] = [(example.source, example.user) for example in examples]
    if len({group for group, example in zip(groups, examples, strict=True) if example.answers}) == 1:
        groups = [tuple(example.query.terms) for example in examples]
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    return [numbers[group] % FOLDS for group in groups]


def _quality(ranker: Ranker, example: Example) -> tuple[float, float]:
    """Recall and nDCG over the first ten distinct messages."""
    messages = message_of(example.keys)
    worth = {messages[answer[0]]: example.useful[answer].max() for answer in example.answers}
    order = np.argsort(-ranker.score(example.features).scores, kind="stable")
    found = [worth.get(message, 0) for message in list(dict.fromkeys(messages[order]))[:FIRST_SOURCES]]
    ideal = sorted([*worth.values(), *[1] * example.missed], reverse=True)
    return sum(found) / sum(ideal), _discounted(found) / _discounted(ideal[:FIRST_SOURCES])


def _discounted(gains: Sequence[float]) -> float:
    return float(np.sum(gains / np.log2(np.arange(len(gains)) + 2)))


def _summary(qualities: dict[str, list[tuple[float, float]]]) -> dict[str, Figures]:
    summary = {}
    for source, rows in qualities.items():
        recall, ndcg = (100 * np.mean(rows, axis=0)).round(1).tolist()
        summary[source] = {"questions": len(rows), "recall_at_10": recall, "ndcg_at_10": ndcg}
    return summary

"""Fit a ranker's coefficients: a listwise softmax for the order, then logistic curves for the scores."""

from collections.abc import Callable, Sequence

import numpy as np

from foreword.errors import Invalid
from foreword.learn.examples import Example
from foreword.recall.features import Array
from foreword.recall.ranker import Ranker, logistic, pool_signs

# How many questions it takes to move a coefficient about as far as they ask.
ORDER_INERTIA = 20
SCORE_INERTIA = 2
# A coefficient stays at 0 or above, which carries better to new kinds of chat, unless it is listed here.
FLOORS = dict.fromkeys(
    ["fact", "note", "base", "unknown_name", "pool_size", "query_length", "offset"], -np.inf
)
FLOORS["slope"] = 0.1  # so that scores keep the order
FLOORS["restated"] = 4.0  # labels mark where a thing was first said, but the later word should win
STEPS = 40

# Loss, gradient and curvature at some coefficients.
_Objective = Callable[[Array], tuple[float, Array, Array]]


def fit_ranker(name: str, examples: Sequence[Example], prior: Ranker | None) -> Ranker:
    """With a `prior`, coefficients stay near its own until the examples give reason to move."""
    answered = [example for example in examples if example.answers]
    if not answered:
        raise Invalid(
            "no question has a useful memory among its candidates, so there is nothing to learn from"
        )
    weights = _fit_order(answered, prior.weights if prior else {})
    vector = np.array(list(weights.values()))
    answerable = _fit_answerable(examples, vector, prior.answerable if prior else {})
    curve = _fit_curve(answered, vector, {"slope": prior.slope, "offset": prior.offset} if prior else {})
    return Ranker(name=name, weights=weights, answerable=answerable, **curve)


def _fit_order(examples: Sequence[Example], prior: dict[str, float]) -> dict[str, float]:
    matrix = np.concatenate([example.matrix for example in examples])
    sizes = np.array([len(example.keys) for example in examples])
    starts = sizes.cumsum() - sizes
    answers, worth = [], []
    for example, start in zip(examples, starts, strict=True):
        useful = np.array([example.useful[answer].max() for answer in example.answers])
        answers += [answer + start for answer in example.answers]
        worth += list(example.weight * useful / max(useful.sum(), 1))
    rows, answer_of = np.concatenate(answers), np.repeat(range(len(answers)), list(map(len, answers)))
    asked = np.add.reduceat(np.bincount([answer[0] for answer in answers], worth, len(matrix)), starts)

    def objective(weights: Array) -> tuple[float, Array, Array]:
        merits = matrix @ weights.astype(np.float32)
        shares = np.exp(merits - np.maximum.reduceat(merits, starts).repeat(sizes)) + 1e-20
        shares /= np.add.reduceat(shares, starts).repeat(sizes)
        found = np.bincount(answer_of, shares[rows])
        shared = matrix * shares[:, None]
        means = np.add.reduceat(shared, starts)
        gradient = asked @ means - (worth / found)[answer_of] @ shared[rows]
        spread = (shared * asked.astype(np.float32).repeat(sizes)[:, None]).T @ matrix
        return -np.log(found) @ worth, gradient, spread - (means.T * asked) @ means

    names = list(examples[0].features.each)
    return _minimise(objective, names, prior, ORDER_INERTIA * (matrix.var(axis=0) + 0.002))


def _fit_answerable(examples: Sequence[Example], weights: Array, prior: dict[str, float]) -> dict[str, float]:
    signs = [pool_signs(example.features, example.matrix @ weights) for example in examples]
    matrix = np.array([list(row.values()) for row in signs])
    useful = np.array([example.useful.max() for example in examples])
    worth = np.array([example.weight for example in examples])
    return _fit_logistic(matrix, useful, worth, list(signs[0]), prior)


def _fit_curve(examples: Sequence[Example], weights: Array, prior: dict[str, float]) -> dict[str, float]:
    leads, worths = [], []
    for example in examples:
        merits = example.matrix @ weights
        leads.append(merits - pool_signs(example.features, merits)["total_merit"])
        worths.append(np.full(len(merits), example.weight))
        for answer in example.answers:  # only one passage of a useful message need be useful
            worths[-1][answer] *= answer == answer[merits[answer].argmax()]
    lead = np.concatenate(leads)
    useful = np.concatenate([example.useful / example.useful.max() for example in examples])
    matrix = np.column_stack([lead, np.ones(len(lead))])
    return _fit_logistic(matrix, useful, np.concatenate(worths), ["slope", "offset"], prior)


def _fit_logistic(
    matrix: Array, useful: Array, worth: Array, names: list[str], prior: dict[str, float]
) -> dict[str, float]:
    def objective(coefficients: Array) -> tuple[float, Array, Array]:
        log_odds = matrix @ coefficients
        scores = logistic(log_odds)
        loss = worth @ (np.logaddexp(0, log_odds) - useful * log_odds)
        return (
            loss,
            (worth * (scores - useful)) @ matrix,
            (matrix.T * (worth * scores * (1 - scores))) @ matrix,
        )

    return _minimise(objective, names, prior, SCORE_INERTIA * (matrix.var(axis=0) + 0.001))


def _minimise(
    objective: _Objective, names: list[str], prior: dict[str, float], inertia: Array
) -> dict[str, float]:
    """Newton's method with a pull towards `prior`, keeping each coefficient at or above its floor."""
    floors = np.array([FLOORS.get(name, 0) for name in names])
    start = np.maximum([prior.get(name, 0.0) for name in names], floors)

    def pulled(point: Array) -> tuple[float, Array, Array]:
        loss, gradient, curvature = objective(point)
        pull = inertia * (point - start)
        return loss + pull @ (point - start) / 2, gradient + pull, curvature + np.diag(inertia)

    point, stride = start, 1.0
    loss, gradient, curvature = pulled(point)
    for _ in range(STEPS):
        free = (point > floors) | (gradient < 0)
        step = np.zeros(len(point))
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        if step @ gradient < 1e-3:
            break
        candidate = np.maximum(point - stride * step, floors)
        if (outcome := pulled(candidate))[0] < loss:
            point, (loss, gradient, curvature), stride = candidate, outcome, 1.0
        else:
            stride /= 3
    return {name: round(float(value), 3) for name, value in zip(names, point, strict=True)}

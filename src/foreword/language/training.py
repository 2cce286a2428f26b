"""Fitting heads to the model-labelled examples in `examples/`, for any embedding model.

Each `.txt` file there holds one label's examples, one to a line, and `~ ` opens one that reports a change.
`updates.tsv` holds a category, a subject, a statement, and a later one that changes it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from foreword.index.embedder import Embedder, Vectors
from foreword.index.signature import term_hash
from foreword.language.heads import CATEGORIES, LABELS, WANTS, Heads, text_features
from foreword.language.network import Network, fit_network
from foreword.language.pairs import TERM_BUCKETS, Subjects
from foreword.text.terms import terms

SUBJECT_DIMENSIONS = 96
SHRINKAGE = 1.0  # towards the model's own geometry, as each subject has few examples


class Example(NamedTuple):
    text: str
    label: str
    changes: bool = False


class Update(NamedTuple):
    category: str
    subject: str
    earlier: str
    later: str


def examples(name: str, label: str | None = None) -> list[Example]:
    return [
        Example(line.removeprefix("~ ").replace("\\n", "\n"), label or name, line.startswith("~ "))
        for line in _lines(f"{name}.txt")
    ]


def updates() -> list[Update]:
    return [Update(*line.split("\t")) for line in _lines("updates.tsv")]


def _lines(name: str) -> list[str]:
    return (files("foreword.language") / "examples" / name).read_text(encoding="utf-8").splitlines()


def fit_heads(embedder: Embedder, link: Network, more: Sequence[Example] = ()) -> Heads:
    """The `link` head reads figures that mean the same under any model, so it is given and not fitted."""
    features = cache(lambda text: text_features(embedder, text))

    def fit(labelled: Sequence[Example], classes: Sequence[int], width: int, epochs: int) -> Network:
        rows = np.array([features(example.text) for example in labelled])
        return fit_network(rows, classes, width=width, epochs=epochs, dropout=0.3)

    questions = [example for want in WANTS for example in examples(f"ask_{want}", want)]
    told = [example for label in LABELS for example in examples(label)]
    told += [*examples("idle", "talk"), *(Example(question.text, "talk") for question in questions), *more]
    for update in updates():
        told += [Example(update.earlier, update.category), Example(update.later, update.category, True)]
    # A turn that only tells something wants nothing in particular.
    questions += [Example(each.text, "other") for each in told[::12] if each.label in CATEGORIES]
    replies = [*examples("reply_other"), *examples("reply_refusal"), *examples("talk")[::8]]
    requests = [*examples("forget"), *examples("request_forget", "forget")]
    requests += [*examples("idle"), *examples("request_other")]
    requests += [example for label in LABELS if label != "forget" for example in examples(label)[::5]]
    return Heads(
        category=fit(told, [LABELS.index(example.label) for example in told], 96, 10),
        change=fit(told, [example.changes for example in told], 24, 6),
        want=fit(questions, [WANTS.index(example.label) for example in questions], 24, 25),
        refusal=fit(replies, [example.label == "reply_refusal" for example in replies], 16, 40),
        forget=fit(requests, [example.label == "forget" for example in requests], 32, 25),
        link=link,
        subjects=fit_subjects(updates(), told, lambda text: features(text)[: embedder.size]),
    )


def fit_subjects(
    changes: Sequence[Update], told: Sequence[Example], vector: Callable[[str], Vectors]
) -> Subjects:
    """Linear discriminants of the subjects, and how many of the examples hold each term."""
    vectors = np.array([vector(text) for update in changes for text in (update.earlier, update.later)])
    _, subject = np.unique([update.subject for update in changes for _ in range(2)], return_inverse=True)
    centres = np.array([vectors[subject == each].mean(axis=0) for each in range(subject.max() + 1)])
    within = np.cov(vectors - centres[subject], rowvar=False)
    spreads, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(spreads + SHRINKAGE * spreads.mean())
    _, directions = np.linalg.eigh(np.cov(vectors @ whitening, rowvar=False))
    projection = whitening @ directions[:, -SUBJECT_DIMENSIONS:]
    held = Counter(term_hash(term) % TERM_BUCKETS for example in told for term in set(terms(example.text)))
    counts = np.array([held[bucket] for bucket in range(TERM_BUCKETS)])
    rarity = 1 - np.log1p(counts) / np.log1p(counts.max() + 1)
    return Subjects((projection / np.abs(projection).max()).astype(np.float32), rarity.astype(np.float32))

"""Describes pairs of statements, for the head that says whether they share a subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreword.index.embedder import Vectors, unit
from foreword.index.signature import term_hash, unpack, word_likeness
from foreword.language.network import Network

TERM_BUCKETS = 1 << 15
IMAGINED = 10  # unrelated statements counted besides the real ones, which keeps a small pool's figures sane
RAREST = 3
UNFAMILIAR = 0.78  # the mean rarity of terms in a language that the examples hardly have
SHORT_TERMS = 6

_PROJECTED, _RAREST_SHARED = 2, 8  # columns of a pair's description


class Side(NamedTuple):
    signature: bytes
    category: str
    change: float  # the chance that it reports a change
    is_later: bool  # than the statement that it is compared with


class Subjects(NamedTuple):
    """What was learned about subjects in general."""

    projection: Vectors  # under which two wordings of one attribute, such as where one lives, lie close
    rarity: Vectors  # of a term in everyday statements, from 0 to 1, by its hash

    def rarity_of(self, term: str) -> float:
        return float(self.rarity[term_hash(term) % TERM_BUCKETS])


def describe_pairs(subjects: Subjects, statement: Side, others: Sequence[Side]) -> Vectors:
    """A row for each of `others`, which should be the statement's nearest: they are each other's rivals."""
    sides = [statement, *others]
    pool = unpack([side.signature for side in sides])
    ends = pool.headers["terms"].cumsum()
    terms = [set(each.tolist()) for each in np.split(pool.terms, ends[:-1])]
    vectors = pool.vectors
    distinct = unit(vectors - vectors.sum(axis=0) / (len(sides) + IMAGINED))
    projected = unit(vectors @ subjects.projection)
    cosines = [each[1:] @ each[0] for each in (vectors, distinct, projected)]
    own_words = int(pool.headers["sketches"][0])
    likeness = word_likeness(pool.sketches[:own_words], pool)[:, 1:]
    surprise = np.sort(likeness - likeness.sum(axis=1, keepdims=True) / (len(others) + IMAGINED), axis=0)
    later = np.array([side.is_later for side in others])
    changes = np.array([side.change for side in others])
    columns = [
        *cosines,
        *(cosine - cosine.max() for cosine in cosines),
        surprise[-1],
        surprise[-RAREST:].mean(axis=0),
        *_shared_terms(subjects.rarity, terms),
        np.where(later, changes, statement.change),
        np.where(later, statement.change, changes),
        [side.category == statement.category for side in others],
        [{side.category, statement.category} <= {"task", "done"} for side in others],
        [side.category == statement.category == "preference" for side in others],
        np.full(len(others), np.log(len(others)) / 4),
    ]
    return np.array(columns, np.float32).T


def chances_of_one_subject(link: Network, features: Vectors) -> Vectors:
    """The head weighs rivals, and is erratic among few. So closeness of subject bounds it on both sides."""
    projected = features[:, _PROJECTED]
    in_common = np.where(features[:, _RAREST_SHARED] > 0.3, 1, np.interp(projected, (0.15, 0.35), (0, 1)))
    least = (projected == projected.max()) * np.interp(projected, (0.25, 0.55), (0, 0.6))
    chances: Vectors = np.maximum(link.chances(features)[:, 1] * in_common, least).astype(np.float32)
    return chances


def _shared_terms(rarity: Vectors, terms: Sequence[set[int]]) -> Vectors:
    """How rare the rarest shared terms are, here and in general, and how much of each side they make up."""
    own, others = terms[0], terms[1:]
    counts: dict[int, int] = {}
    for each in terms:
        for term in each:
            counts[term] = counts.get(term, 0) + 1
    general = dict(zip(counts, rarity[np.array(list(counts), np.int64) % TERM_BUCKETS].tolist(), strict=True))
    if sum(general[term] * count for term, count in counts.items()) > UNFAMILIAR * sum(counts.values()):
        # In another language even the commonest words look rare, and long texts share them by chance.
        trust = min(SHORT_TERMS / max(len(own), 1), 1)
        general = {term: trust * rare for term, rare in general.items()}
    weight = {term: general[term] / max(count - 1, 1) ** 0.5 for term, count in counts.items()}
    own_mass, rows = sum(weight[term] for term in own), []
    for other in others:
        shared = sorted((weight[term] for term in own & other), reverse=True)
        shares = sorted(sum(shared) / (mass + 0.1) for mass in (own_mass, sum(weight[t] for t in other)))
        rarest = max((general[term] for term in own & other), default=0)
        rows.append([*(shared + [0] * RAREST)[:RAREST], *shares, rarest])
    return np.array(rows, np.float32).T

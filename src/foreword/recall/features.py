"""Describe each candidate: how it matches the query, what stands around it, what kind of text it is.

More is always better, so a drawback has a negative value. The docs say what each name stands for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreword.index.embedder import unit
from foreword.index.signature import Trait, Unpacked, saturate, sketch, unpack, word_likeness
from foreword.recall.query import Intent, Query
from foreword.store.keys import is_loose, message_of, part_of, session_of, turn_of, turns_after

Array = NDArray[Any]

# Statistics count this many unrelated memories besides the real ones, which keeps a tiny store's sane.
IMAGINED = 10
UNRELATED_WORDS = 0.22  # how alike a word and the nearest word of an unrelated text are
SAME_STEM = 0.6  # at least
ECHO = 0.8
WORDY_TERMS = 40
STATEMENT_TERMS = 8
RESTATED = 0.55
RESTATED_AMONG = 12
ON_TOPIC = 0.25

_ANSWERS = {
    "gives_time": (Intent.TIME, Trait.DATED),
    "gives_amount": (Intent.AMOUNT, Trait.NUMBER),
    "gives_name": (Intent.NAME, Trait.NAME),
    "gives_preference": (Intent.ADVICE, Trait.STANDING),
}


@dataclass(frozen=True, slots=True)
class Features:
    each: dict[str, Array]  # a value for each candidate, which orders them
    overall: dict[str, float]  # signs that the pool holds anything useful at all
    competes: Array  # false for an earlier asking of the same question, which must not outshine its answer


def describe(query: Query, keys: Sequence[int], signatures: Sequence[bytes]) -> Features:
    pool = unpack(signatures)
    places = _Places(np.array(keys, np.int64))
    match = _Match(query, pool)
    each = match.features() | _kind(query, pool, places, match) | _dates(query, pool.headers)
    echoes = _has(pool, Trait.ASKS) & (match.meaning > ECHO)
    competes = ~echoes | echoes.all()
    fit = (_standardise(match.meaning, 0, 0.1) + each["rare_words"]) / 2
    share = np.exp(2 * (fit + each["other_speaker"] + each["machine"]))
    each |= _context(pool, places, match, np.maximum(fit, 0) * competes, share / share.sum())
    overall = {
        "best_meaning": match.meaning[competes].max(),
        "best_words": (match.weights @ match.likeness)[competes].max(),
        "known_words": match.weights @ match.counts.any(axis=1),
        "known_speaker": match.named.any(),
        "unknown_name": (query.capitalised * ~match.counts.any(axis=1) * ~match.is_speaker).max(),
        "wants_advice": Intent.ADVICE in query.intent,
        "query_length": np.log1p(query.emphasis.sum()),
        "pool_size": np.log(len(keys)),
    }
    return Features(each, {name: float(value) for name, value in overall.items()}, competes)


class _Match:
    """How the query's terms, one to a row, meet the candidates, one to a column."""

    def __init__(self, query: Query, pool: Unpacked) -> None:
        self.query, self.pool = query, pool
        size = len(pool.headers)
        wanted = np.array(query.terms, np.uint32)[:, None]
        spoke = wanted == pool.headers["speaker"]
        self.is_speaker, self.named = spoke.any(axis=1), spoke.any(axis=0)

        rows, at = np.divmod(np.flatnonzero(wanted == pool.terms), max(len(pool.terms), 1))
        columns = np.searchsorted(pool.headers["terms"].cumsum(dtype=np.int64), at, side="right")
        counts = np.bincount(rows * size + columns, minlength=len(wanted) * size)
        self.counts = counts.reshape(-1, size).astype(np.float32)
        present = self.counts > 0

        # A speaker's name says whose turn is wanted, not what it is about.
        emphasis = query.emphasis * np.where(self.is_speaker, 1e-3, 1)
        rarity = emphasis * np.log((size + 2 * IMAGINED + 1) / (present.sum(axis=1) + 1)) ** 0.7
        self.evenly, self.weights = emphasis / emphasis.sum(), rarity / rarity.sum()
        self.vector = query.vector((rarity / rarity.max()).astype(np.float32))
        self.meaning = pool.vectors @ self.vector

        alike = word_likeness(sketch(query.vectors), pool) * (1 - query.literal[:, None] / 2)
        self.likeness = np.maximum(alike, SAME_STEM * present) + 0.1 * present
        self.surprise = _standardise(self.likeness, UNRELATED_WORDS, 0.1, floor=0.06)

    def features(self) -> dict[str, Array]:
        vectors = self.pool.vectors
        common = vectors.sum(axis=0) / (len(vectors) + IMAGINED)
        overlap = self.vector @ common / (common @ common + 1e-6) * len(vectors) / (len(vectors) + IMAGINED)
        keywords = self.weights @ saturate(self.counts, self.pool.headers["terms"])
        wanted = unit(self.vector - overlap * common)
        # The cosine of `vectors - common` with that, worked out with no copy of the vectors.
        lengths = np.vecdot(vectors, vectors) - 2 * (vectors @ common) + common @ common
        return {
            "meaning": (vectors @ wanted - common @ wanted) / np.sqrt(np.maximum(lengths, 1e-12)),
            "keywords": _standardise(keywords, 0, 0.1),
            "codes": (self.weights * self.query.literal) @ (self.counts > 0),
            "words": self.evenly @ np.tanh(self.surprise / 2),
            "rare_words": _standardise(self.weights @ self.likeness, UNRELATED_WORDS, 0.08),
        }


class _Places:
    """Where candidates stand in their conversations. A loose key is its own turn and session."""

    def __init__(self, keys: Array) -> None:
        self.keys = keys
        self.loose = is_loose(keys)
        self.turns = message_of(keys)
        self._turn_starts, _ = self._runs(self.turns)
        self.session_starts, self.sessions = self._runs(session_of(keys))

    def _runs(self, values: Array) -> tuple[Array, Array]:
        opens = self.loose | np.concatenate([[True], values[1:] != values[:-1]])
        return np.flatnonzero(opens), opens.cumsum() - 1

    def of_turn(self, values: Array, distance: int) -> Array:
        """For each candidate, the best of `values` in the turn `distance` away, or 0 if that is not here."""
        turns = self.turns[self._turn_starts]
        wanted = turns_after(self.turns, distance)
        at = np.searchsorted(turns[:-1], wanted)
        best = np.maximum.reduceat(values, self._turn_starts, axis=-1)
        found: Array = best[..., at] * (turns[at] == wanted)
        return found


def _context(pool: Unpacked, places: _Places, match: _Match, fit: Array, share: Array) -> dict[str, Array]:
    """`fit` is a rough score from 0 up, and `share` a rough probability."""
    own = np.maximum(match.surprise, 0)
    previous = np.maximum(places.of_turn(own, -1) - own, 0)
    earlier = np.maximum(places.of_turn(own, -2) - own, previous)
    # A change of subject gains nothing from its neighbours.
    on_topic = np.clip(match.meaning / ON_TOPIC, 0, 1)
    was_asked = places.of_turn(_has(pool, Trait.ASKS), -1)
    session_likeness = np.maximum.reduceat(match.likeness, places.session_starts, axis=1)
    return {
        "earlier_words": match.weights @ earlier * on_topic,
        "asked_words": match.evenly @ previous * was_asked,
        "answers": places.of_turn(fit, -1) * was_asked,
        "next_turn": places.of_turn(fit, 1) * on_topic,
        "session_words": (match.weights @ session_likeness)[places.sessions],
        "session": np.log(np.add.reduceat(share, places.session_starts) + 0.01)[places.sessions],
        "opening": ~places.loose / (1 + turn_of(places.keys) / 2),
        "restated": -_restated(pool, np.argsort(-share)[:RESTATED_AMONG], match.weights @ (match.counts > 0)),
    }


def _restated(pool: Unpacked, best: Array, coverage: Array) -> Array:
    """How closely one of the `best` repeats a short statement later, which may be to correct it."""
    headers = pool.headers
    comparable = ~_has(pool, Trait.MACHINE | Trait.ASKS) & (headers["terms"] <= STATEMENT_TERMS)
    closest = np.zeros(len(headers))
    for leader in best[comparable[best]]:
        # What has more of the query's terms is about something else, as plan A is not plan B.
        rival = (headers["speaker"] == headers["speaker"][leader]) & (coverage <= coverage[leader] + 1e-6)
        before = np.flatnonzero(comparable & rival & (headers["written"] < headers["written"][leader]))
        closest[before] = np.maximum(closest[before], pool.vectors[before] @ pool.vectors[leader] - RESTATED)
    return closest


def _kind(query: Query, pool: Unpacked, places: _Places, match: _Match) -> dict[str, Array]:
    lengths = pool.headers["terms"]
    wordy = np.where(part_of(places.keys) > 0, 1, np.clip(lengths / WORDY_TERMS, 0.3, 1))
    unasked = ~match.named & (Intent.REPLY not in query.intent)
    others = (pool.headers["speaker"] > 0) & ~match.named & match.named.any()
    answers = {
        name: _has(pool, trait) & (intent in query.intent) for name, (intent, trait) in _ANSWERS.items()
    }
    return answers | {
        "other_speaker": -1.0 * others,
        "addressed": -1.0 * (others & match.counts[match.is_speaker].any(axis=0)),
        "machine": -wordy * (_has(pool, Trait.MACHINE) & unasked),
        "asks": -1.0 * _has(pool, Trait.ASKS),
        "personal": _has(pool, Trait.PERSONAL),
        "fact": _has(pool, Trait.FACT) & ~places.loose,
        "note": places.loose,
    }


def _dates(query: Query, headers: Array) -> dict[str, Array]:
    said = near = happened = np.zeros(len(headers))
    for period in query.periods:
        first, last = period.first.toordinal(), period.last.toordinal()
        day = np.floor(headers["written"])
        gap = np.maximum(first - day, day - last).clip(0)
        said, near = np.maximum(said, np.exp(-gap / 5)), np.maximum(near, np.exp(-gap / 30))
        gap = np.maximum(first - headers["last_day"], headers["first_day"] - last).clip(0)
        precision = np.minimum(1, (last - first + 8) / (headers["last_day"] - headers["first_day"] + 1))
        happened = np.maximum(happened, np.exp(-gap / 2) * precision)
    return {"said_then": said, "said_near": near, "happened_then": happened}


def _has(pool: Unpacked, trait: Trait) -> Array:
    present: Array = pool.headers["traits"] & trait.value > 0
    return present


def _standardise(values: Array, mean: float, spread: float, floor: float = 0.01) -> Array:
    """Each row's distance from its mean in deviations. `mean` and `spread` describe the imagined memories."""
    count = values.shape[-1] + IMAGINED
    offsets = values - (values.sum(axis=-1, keepdims=True) + IMAGINED * mean) / count
    variance = ((offsets * offsets).sum(axis=-1, keepdims=True) + IMAGINED * spread**2) / count
    standard: Array = offsets / (np.sqrt(variance) + floor)
    return standard

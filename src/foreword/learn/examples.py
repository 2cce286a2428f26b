"""What a ranker learns from: a query, its pool of candidates, and which of them were useful."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foreword.recall.features import Array, Features, describe
from foreword.recall.query import Query
from foreword.store.keys import loosened, message_of

MAX_SMALL_STORE = 12
NOTE_SHARE = 0.1


@dataclass(frozen=True)
class Example:
    source: str  # the data set or the tenant
    user: str  # who asked
    weight: float
    query: Query
    keys: Array
    signatures: Sequence[bytes]
    useful: Array  # from 0 to 1, for each key
    missed: int = 0  # useful messages that the pool lacks

    @cached_property
    def features(self) -> Features:
        return describe(self.query, self.keys.tolist(), self.signatures)

    @cached_property
    def matrix(self) -> Array:
        return np.array(list(self.features.each.values()), np.float32).T

    @cached_property
    def answers(self) -> list[Array]:
        """The positions of each useful message's memories. Finding any one of them finds the message."""
        messages = message_of(self.keys)
        useful = self.useful > 0
        return [np.flatnonzero(useful & (messages == message)) for message in np.unique(messages[useful])]


def variations(example: Example, random: np.random.Generator) -> Iterator[Example]:
    """The same question put to stores that transcripts do not show: a tiny one, and one with notes in it."""
    everything = np.arange(len(example.keys))
    if len(everything) > MAX_SMALL_STORE:
        others = random.choice(everything, random.integers(1, MAX_SMALL_STORE), replace=False)
        few = np.union1d(others, np.flatnonzero(example.useful)).astype(np.int64)
        yield _recast(example, few, int(random.integers(2)), random)
    yield _recast(example, everything, NOTE_SHARE, random)


def _recast(example: Example, kept: Array, note_share: float, random: np.random.Generator) -> Example:
    """Only the `kept` candidates, with a share of their messages made into notes that have no neighbours."""
    keys = example.keys[kept]
    messages, groups = np.unique(message_of(keys), return_inverse=True)
    is_note = (random.random(len(messages)) < note_share)[groups]
    keys = np.where(is_note, loosened(keys, groups), keys)
    order = np.argsort(keys)
    signatures = [example.signatures[position] for position in kept[order]]
    useful = example.useful[kept[order]]
    return replace(example, weight=example.weight / 2, keys=keys[order], signatures=signatures, useful=useful)

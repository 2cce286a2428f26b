"""Where a resent history meets a session's turns, given only their marks."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from foreword.gateway.marks import Turn


class Alignment(NamedTuple):
    kept: int  # the session's turns from here on were replaced
    known: int  # the history's turns from here on are to be stored
    pairs: Sequence[tuple[int, int]] = ()  # the turns that both have, by place in the history and the session

    @property
    def disputed(self) -> int:
        """The history's turns that the session lacks, before the last one that it has."""
        return self.pairs[-1][0] + 1 - len(self.pairs) if self.pairs else 0


def answered(history: Sequence[Turn]) -> int:
    """How many turns there are up to the end of the last reply."""
    return next((count for count in range(len(history), 0, -1) if history[count - 1].is_reply), 0)


def align(stored: list[int], history: Sequence[Turn]) -> Alignment | None:
    """None if they have nothing in common that could not be chance."""
    sent = [turn.mark for turn in history]
    shared = next((n for n, (a, b) in enumerate(zip(stored, sent, strict=False)) if a != b), None)
    shared = min(len(stored), len(sent)) if shared is None else shared
    if shared == len(stored):
        return _overlap(shared, shared) if shared else None

    # A history that ends where the session does, or where it did before its last reply, loses no more.
    endings = [(len(stored), len(sent)), (len(stored) - 1, len(sent))]
    endings += [(len(stored), count) for count in range(len(sent) - 1, max(answered(history), 1) - 1, -1)]
    for end, count in endings:
        if count <= end and stored[end - count : end] == sent[:count]:
            return _overlap(end, count)

    head = [(place, place) for place in range(shared)]
    shift = likeliest_shift(stored[shared:], sent[shared:])

    def is_telling(place: int) -> bool:
        """Whether one turn is enough to go by: a reply, given once, that is long or begins the history."""
        turn = history[place]
        return turn.is_reply and (turn.is_distinctive or place == 0) and stored.count(turn.mark) == 1

    runs = [run for run in _runs(stored, sent, shared, shift) if len(run) > 1 or is_telling(run[0])]
    pairs = head + [(place, place + shift) for run in runs for place in run]
    if runs and shift > 0:  # the client has left turns out, and may have put a summary in their place
        known = runs[0][-1] + 1
        return Alignment(known + shift, known, pairs)
    return Alignment(shared, shared, pairs) if pairs else None


def _overlap(end: int, count: int) -> Alignment:
    return Alignment(end, count, [(place, end - count + place) for place in range(count)])


def likeliest_shift(stored: list[int], sent: list[int]) -> int:
    """How far to slide `sent` along `stored` for most marks to agree: not at all, or else the furthest."""
    marks, votes = np.array(stored), np.zeros(len(sent) + len(stored), int)
    for place, mark in enumerate(sent):
        votes[len(sent) - place : len(votes) - place] += marks == mark
    shifts = np.flatnonzero(votes == votes.max()) - len(sent)
    return 0 if 0 in shifts else int(shifts[-1])


def _runs(stored: list[int], sent: list[int], start: int, shift: int) -> list[list[int]]:
    """The unbroken stretches of the history, from `start` on, that agree with the session at this shift."""
    places = range(start + max(-shift, 0), min(len(sent), len(stored) - shift))
    stretches = groupby(places, lambda place: sent[place] == stored[place + shift])
    return [list(stretch) for agrees, stretch in stretches if agrees]

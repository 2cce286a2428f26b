"""Choose which memories the ranker reads: Qdrant's hits and the turns around the better ones."""

from collections.abc import Mapping

import numpy as np

from foreword.index.signature import HEADER
from foreword.store.keys import is_loose, message_of, opening_of, part_of, turns_after

# For a distance in turns, the share of each lookup's hits whose neighbour at that distance is read.
# Later turns count more, because what matches a question is often the turn that the answer replies to.
REACH = {-2: 0.2, -1: 0.4, 0: 0.5, 1: 0.7, 2: 0.3, 3: 0.05, 4: 0.05}
OPENINGS = 0.15  # the share whose session's first two turns are read: people open with their news
MAX_RANKED = 64  # a longer list of hits brings no more neighbours


def pool_keys(hits: list[list[int]]) -> list[int]:
    """From the keys that each lookup found, best first: ascending keys, some of which may not exist."""
    parts = []
    for found in filter(None, hits):
        keys = np.array(found, np.int64)
        best = keys[:MAX_RANKED]
        turns = message_of(best[~is_loose(best)])
        parts += [keys, *(turns_after(turns[: int(len(turns) * s) + 1], d) for d, s in REACH.items())]
        openings = opening_of(turns[: int(len(turns) * OPENINGS)])
        parts += [openings, turns_after(openings, 1)]
    return sorted(set(np.concatenate(parts).tolist())) if parts else []


def twins_in(pool: Mapping[int, bytes]) -> dict[int, int]:
    """The statements that are the whole of their message, each with the key of that one passage.

    The two are ranked as one, or they would count as each other's rivals.
    """
    later_parts = ((key, message_of(key)) for key in pool if part_of(key) and not is_loose(key))
    return {
        key: passage
        for key, passage in later_parts
        if passage in pool and pool[passage].endswith(pool[key][HEADER.itemsize :])
    }

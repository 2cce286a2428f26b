"""Choose which memories the ranker reads: Qdrant's hits and the turns around the better ones."""

from foreword.index.protocol import Hits
from foreword.store.keys import (
    is_loose,
    message_key,
    message_of,
    session_of,
    turns_after,
)

# For a distance in turns, the share of each lookup's hits whose neighbour at that distance is read.
# Later turns count more, because what matches a question is often the turn that the answer replies to.
REACH = {-2: 0.2, -1: 0.4, 0: 0.5, 1: 0.7, 2: 0.3, 3: 0.05, 4: 0.05}
OPENINGS = 0.15  # the share whose session's first two turns are read: people open with their news
MAX_RANKED = 64  # a longer list of hits brings no more neighbours


def pool_keys(hits: list[Hits]) -> list[int]:
    """Ascending keys, some of which may not exist."""
    keys = {key for found in hits for key, _ in found}
    for found in hits:
        turns = [message_of(key) for key, _ in found[:MAX_RANKED] if not is_loose(key)]
        for distance, share in REACH.items():
            keys.update([turns_after(turn, distance) for turn in turns[: int(len(turns) * share) + 1]])
        sessions = {session_of(turn) for turn in turns[: int(len(turns) * OPENINGS)]}
        keys.update(message_key(session, turn) for session in sessions for turn in (0, 1))
    return sorted(keys)

"""Choose which memories the ranker reads: Qdrant's hits and the turns around the better ones."""

from foreword.index.protocol import Hits
from foreword.store.keys import LOOSE, SESSION_SHIFT, TURN, message_key, message_of

# For a distance in turns, the share of each lookup's hits whose neighbour at that distance is read.
# It leans forward, because what matches a question is often the remark that the answer replies to.
REACH = {-2: 0.2, -1: 0.4, 0: 0.5, 1: 0.7, 2: 0.3, 3: 0.05, 4: 0.05}
OPENINGS = 0.15  # the share whose session's first two turns are read: people open with their news
MAX_RANKED = 64  # a longer list of hits brings no more neighbours


def pool_keys(hits: list[Hits]) -> list[int]:
    """Ascending keys, some of which may not exist."""
    keys = {key for found in hits for key, _ in found}
    for found in hits:
        turns = [message_of(key) for key, _ in found[:MAX_RANKED] if key < LOOSE]
        for distance, share in REACH.items():
            keys.update([turn + distance * TURN for turn in turns[: int(len(turns) * share) + 1]])
        sessions = {turn >> SESSION_SHIFT for turn in turns[: int(len(turns) * OPENINGS)]}
        keys.update(message_key(session, turn) for session in sessions for turn in (0, 1))
    return sorted(keys)

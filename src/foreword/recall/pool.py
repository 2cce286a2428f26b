"""Choose which memories the ranker reads: Qdrant's hits and the turns around the best of them."""

from foreword.index.protocol import Hits
from foreword.store.keys import LOOSE, TURN

HITS_WITH_NEIGHBOURS = 20  # of each lookup


def pool_keys(hits: list[Hits]) -> list[int]:
    """Ascending keys, some of which may not exist."""
    keys = {key for found in hits for key, _ in found}
    for found in hits:
        for key, _ in found[:HITS_WITH_NEIGHBOURS]:
            if key < LOOSE:
                turn = key - key % TURN
                keys.update(range(max(turn - 2 * TURN, 0), turn + 3 * TURN, TURN))
    return sorted(keys)

"""The integer keys of messages and memories, which are also Qdrant's point ids.

A key spells out a position: session (30 bits), turn (20 bits), part (12 bits). So the ranker finds a
hit's neighbours and session by arithmetic, and SQL fetches them by primary key. A message's key is that
of its first passage. Facts take the upper half of their message's parts. A memory that belongs to no
message has a random key from `LOOSE` up.
"""

import secrets

from foreword.errors import NotFound

PART_BITS = 12
TURN_BITS = 20
SESSION_SHIFT = PART_BITS + TURN_BITS
TURN = 1 << PART_BITS  # the distance from one turn's key to the next
FIRST_FACT_PART = TURN // 2
MAX_TURNS = 1 << TURN_BITS
REPLY_TURNS = 6  # how far after a message its reply may be, tool calls and all
LOOSE = 1 << 62


def message_key(session: int, turn: int) -> int:
    return session << SESSION_SHIFT | turn << PART_BITS


def message_of(key: int) -> int:
    return key - key % TURN


def turn_of(key: int) -> int:
    return key >> PART_BITS & MAX_TURNS - 1


def session_range(session: int) -> tuple[int, int]:
    """The first and last key that a session can hold."""
    return message_key(session, 0), message_key(session + 1, 0) - 1


def loose_key() -> int:
    return LOOSE | secrets.randbits(62)


def public_id(key: int, prefix: str = "mem") -> str:
    return f"{prefix}_{key:016x}"


def parse_id(id: str, prefix: str = "mem") -> int:
    try:
        key = int(id.removeprefix(f"{prefix}_"), 16)
    except ValueError:
        key = -1
    if not 0 <= key < 2 * LOOSE or public_id(key, prefix) != id:
        raise NotFound("nothing has that id")
    return key

"""The integer keys of messages and memories, which are also Qdrant's point ids.

A key spells out a position: session (30 bits), turn (20 bits), part (12 bits). So the ranker finds a
hit's neighbours and session by arithmetic, and SQL fetches them by primary key. A message's key is that
of its first passage. Facts take the upper half of their message's parts. A memory that belongs to no
message has a "loose" key, from the upper half of all keys.

Only this module knows the layout. A function that takes `Keys` works on one key or on an array of them.
A range is the first and the last key, both included.
"""

import secrets
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

from foreword.errors import NotFound
from foreword.store.tables import memories, messages

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Array: TypeAlias = "NDArray[Any]"
Keys = TypeVar("Keys", int, _Array)

_PART_BITS = 12
_TURN_BITS = 20
_SESSION_SHIFT = _PART_BITS + _TURN_BITS
_TURN = 1 << _PART_BITS  # the distance from one turn's key to the next
_LOOSE = 1 << 62
_STRAY = _LOOSE >> 1  # from here up to the loose keys are sessions that no store reaches

MAX_KEY = 2 * _LOOSE - 1
MAX_TURNS = 1 << _TURN_BITS  # in a session
MAX_PASSAGES = _TURN // 2  # in a message
REPLY_TURNS = 6  # how far after a message its reply may be, tool calls and all

# Conditions in SQL, on `memories` alone or joined with `messages`.
IS_PASSAGE_OF_MESSAGE = memories.c.key.between(messages.c.key, messages.c.key + (MAX_PASSAGES - 1))
IS_MEMORY_OF_MESSAGE = memories.c.key.between(messages.c.key, messages.c.key + (_TURN - 1))


def message_key(session: int, turn: int) -> int:
    return session << _SESSION_SHIFT | turn << _PART_BITS


def memory_key(message: int, part: int) -> int:
    return message + part


def session_of(key: Keys) -> Keys:
    return key >> _SESSION_SHIFT


def opening_of(key: Keys) -> Keys:
    """The key of its session's first message."""
    return key >> _SESSION_SHIFT << _SESSION_SHIFT


def turn_of(key: Keys) -> Keys:
    """The turn's position in its session, from 0."""
    return key >> _PART_BITS & MAX_TURNS - 1


def part_of(key: Keys) -> Keys:
    return key % _TURN


def message_of(key: Keys) -> Keys:
    return key & -_TURN


def turns_after(key: Keys, turns: int) -> Keys:
    """The same part of a later turn, or of an earlier one if `turns` is negative. It may not exist."""
    return key + turns * _TURN


@overload
def is_loose(key: int) -> bool: ...
@overload
def is_loose(key: _Array) -> _Array: ...
def is_loose(key: "int | _Array") -> "bool | _Array":
    """Whether the memory belongs to no message, as when the application wrote it."""
    return key >= _LOOSE


def session_range(session: int, first_turn: int = 0) -> tuple[int, int]:
    """All that a session can hold, from `first_turn` on."""
    return message_key(session, first_turn), message_key(session + 1, 0) - 1


def passage_range(message: int, last_message: int | None = None) -> tuple[int, int]:
    """A message's passages. Up to a `last_message`, the range also takes in the facts on the way."""
    return message, (message if last_message is None else last_message) + MAX_PASSAGES - 1


def fact_range(message: int) -> tuple[int, int]:
    return message + MAX_PASSAGES, message + _TURN - 1


def turn_range(key: int, before: int = 0, after: int = 0) -> tuple[int, int]:
    """The passages and facts of a key's turn and of the turns around it, within its session."""
    (first, last), message = session_range(session_of(key)), message_of(key)
    return max(first, message - before * _TURN), min(last, message + (after + 1) * _TURN - 1)


def loose_key(number: int | None = None) -> int:
    """A random loose key, or the one that follows from a number, such as a digest."""
    return _LOOSE | (secrets.randbits(62) if number is None else number % _LOOSE)


def loosened(keys: _Array, groups: _Array) -> _Array:
    """Loose keys that keep their parts. Those of one group share a turn, far from any other group's."""
    return part_of(keys) | _LOOSE | groups << 2 * _PART_BITS


def masked(key: int, mask: int) -> int:
    """A number that stands for a key outside its store. It keeps the part, which tells a fact."""
    return (key ^ mask * _TURN) % (_LOOSE if is_loose(key) else _STRAY)


def unmasked(number: int, mask: int, *, loose: bool) -> list[int]:
    """The key that `masked` was given. If it is not loose, then also a spare one that no message can have."""
    key = number ^ mask * _TURN
    return [loose_key(key)] if loose else [key % _STRAY, _STRAY | key % _STRAY]


def public_id(key: int, prefix: str = "mem") -> str:
    return f"{prefix}_{key:016x}"


def parse_id(id: str, prefix: str = "mem") -> int:
    try:
        key = int(id.removeprefix(f"{prefix}_"), 16)
    except ValueError:
        key = -1
    if not 0 <= key <= MAX_KEY or public_id(key, prefix) != id:
        raise NotFound("nothing has that id")
    return key

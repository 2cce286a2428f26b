"""A memory's claim to a place in the pinned block."""

from enum import IntEnum

from foreword.store.rows import MemoryRow
from foreword.text.secrets import has_secret

SURE = 0.6  # the worth from which a statement is more than a spare line


class Pin(IntEnum):
    """Higher ones are pinned first. The values are stored."""

    SPARE = 1  # a logged event, a closed item, or what may be only talk
    FACT = 2
    OPEN = 3  # a taste, or an item that is still to do
    USEFUL = 4
    IDENTITY = 5
    INSTRUCTION = 6
    SAFETY = 7
    SLOT = 8


STANDING_FORMS = ("instruction", "profile", "preference")
_PINS = {"safety": Pin.SAFETY, "instruction": Pin.INSTRUCTION, "profile": Pin.IDENTITY, "fact": Pin.FACT}
_PINS |= {"preference": Pin.OPEN, "task": Pin.OPEN}


def pin_of(memory: MemoryRow) -> int | None:
    """Only the user's own words and what the application wrote may be pinned, and never a credential."""
    if memory.status != "current" or memory.role not in ("user", "app"):
        return None
    if memory.slot is not None:
        return Pin.SLOT
    pin = 0
    if memory.form != "passage" and memory.kind != "episodic":
        is_sure = memory.worth is None or memory.worth >= SURE
        pin = _PINS.get(memory.category or memory.form, Pin.SPARE) if is_sure else Pin.SPARE
    if memory.tier == "consolidated":
        pin = max(pin, Pin.USEFUL)
    return None if not pin or has_secret(memory.text) else int(pin)

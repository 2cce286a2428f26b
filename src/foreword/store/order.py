"""The order in which things were said, which decides whose word is the latest."""

from datetime import datetime
from typing import Protocol


class Dated(Protocol):
    @property
    def at(self) -> datetime: ...
    @property
    def created_at(self) -> datetime: ...
    @property
    def key(self) -> int: ...


def said_order(said: Dated) -> tuple[datetime, datetime, int]:
    """Statements with one date go by when they were received."""
    return said.at, said.created_at, said.key

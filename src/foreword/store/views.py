"""Which of a user's scopes a read takes in. What has no scope is in every view."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Select, or_, true

from foreword.store.tables import memories


@dataclass(frozen=True, slots=True)
class View:
    scopes: tuple[str, ...] | None  # None for all of them

    @classmethod
    def of(cls, *scopes: str | None) -> "View":
        return cls(tuple(sorted({scope for scope in scopes if scope is not None})))

    def shows(self, scope: str | None) -> bool:
        return scope is None or self.scopes is None or scope in self.scopes

    def holds(self, scope: ColumnElement[str]) -> ColumnElement[bool]:
        """The same, as a condition on a column."""
        if self.scopes is None:
            return true()
        return or_(scope.is_(None), scope.in_(self.scopes)) if self.scopes else scope.is_(None)


EVERY_SCOPE = View(None)


@lru_cache(maxsize=512)
def in_view(statement: Select[Any], view: View) -> Select[Any]:
    """A fixed statement on memories, narrowed. It is kept, as building one costs more than running it."""
    return statement.where(view.holds(memories.c.scope))

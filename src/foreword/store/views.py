"""Which of a user's scopes a read takes in. What has no scope is in every view."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, or_, true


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

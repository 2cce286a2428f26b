"""What recall is asked for, and what it gives back."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from foreword.index.filters import NO_FILTER, Filter
from foreword.language.heads import Want
from foreword.recall.recheck import Found
from foreword.recall.rules import Rules
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.users import User
from foreword.store.views import EVERY_SCOPE, View


@dataclass(frozen=True, slots=True)
class Ask:
    text: str
    at: datetime
    limit: int
    min_score: float = 0
    earlier: Sequence[str] = ()
    as_of: datetime | None = None
    kinds: Sequence[str] | None = None
    filter: Filter = NO_FILTER
    view: View = EVERY_SCOPE
    skip: Container[int] = range(0)  # keys of the turns that the prompt has verbatim
    skipped: int = 0  # about how many memories that is
    standing: int = 0  # how many standing preferences to look for besides
    session: int | None = None
    collections: Sequence[User] = ()
    explain: bool = False
    for_model: bool = False  # then recall fits the kind of question, and an earlier asking of it is no use

    def rules(self, user: User, now: datetime) -> Rules:
        return Rules(Horizon.at(now, user.retention), self.as_of, self.kinds, self.filter, self.view)


@dataclass(slots=True)
class Recalled:
    found: list[Found]
    ranker: str
    standing: list[Found] = field(default_factory=list)
    degraded: bool = False
    want: Want = "other"
    wanted: list[Found] = field(default_factory=list)
    answerable: float = 0
    is_cut_short: bool = False  # there is more of what is wanted

    def rows(self) -> list[MemoryRow]:
        everything = (*self.found, *self.standing, *self.wanted)
        return [row for found in everything for row in (found.memory, *found.folded)]

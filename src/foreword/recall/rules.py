"""What a read may show. SQL has the last word, whatever the index or a link suggests."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from foreword.index.filters import NO_FILTER, Filter
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.views import EVERY_SCOPE, View


@dataclass(frozen=True, slots=True)
class Rules:
    horizon: Horizon
    as_of: datetime | None = None
    kinds: Sequence[str] | None = None
    filter: Filter = NO_FILTER
    view: View = EVERY_SCOPE

    def outdated(self, memory: MemoryRow) -> bool:
        as_of = self.as_of
        return memory.status == "outdated" and (as_of is None or (memory.valid_until or as_of) <= as_of)

    def allowed(self, memory: MemoryRow) -> bool:
        if (
            memory.status == "withdrawn"
            or self.horizon.has_passed(memory)
            or not self.view.shows(memory.scope)
        ):
            return False
        if memory.form != "passage" and self.outdated(memory):
            return False  # a passage is still what was said, so it is only marked
        if (self.as_of and memory.at > self.as_of) or (self.kinds and memory.kind not in self.kinds):
            return False
        return self.filter.matches(memory)

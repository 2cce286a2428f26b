"""A prompt under way: the session's last layout, and the next one that the steps grow from it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from foreword.contracts.receipts import Candidate
from foreword.prompt.frames import PINNED, RECALLED, SHARED
from foreword.prompt.layout import Layout
from foreword.prompt.loader import Loader
from foreword.prompt.stored import StoredMessage
from foreword.recall.ask import Ask, Recalled
from foreword.store.rows import SessionRow

Searcher = Callable[[Ask], Recalled]


@dataclass
class Draft:
    """Only the steps change it, each its own part of the layout. A decision reads it and gives a value."""

    loader: Loader
    search: Searcher
    session: SessionRow
    previous: Layout | None
    layout: Layout
    messages: list[StoredMessage] = field(default_factory=list)  # those that the prompt shows
    rebuilt: list[str] = field(default_factory=list)
    # For the receipt:
    unpinned: list[int] = field(default_factory=list)
    recalled: Recalled | None = None
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def is_new_turn(self) -> bool:
        return self.previous is None or not self.messages or self.messages[-1].key != self.previous.last

    def rebuild(self, reason: str) -> None:
        """Note that this prompt will not begin with the last one."""
        if self.previous and reason not in self.rebuilt:
            self.rebuilt.append(reason)

    def memory_tokens(self) -> tuple[int, int]:
        """Pinned, and recalled."""
        recalled = sum(self.loader.block_tokens(RECALLED, ids) for ids in self.layout.recalled.values())
        shared = self.loader.block_tokens(SHARED, self.layout.shared)
        return shared + self.loader.block_tokens(PINNED, self.layout.pinned), recalled

"""The plan of one prompt. A receipt stores it, and the session's next prompt starts from it."""

from copy import copy
from typing import Self

from pydantic import BaseModel

from foreword.contracts.formats import Format
from foreword.store.views import View

# Of the renderer. Raise it when a released layout would give other bytes, and see `released/`.
VERSION = 2


class Layout(BaseModel):
    """It holds ids of lines and keys of messages, and no text, so erasure need not look inside."""

    version: int = 1
    format: Format = "anthropic"
    model: str | None = None
    budget: int = 0
    scopes: tuple[str, ...] = ()  # those that it draws on, with the session's own
    system: int | None = None
    tools: int | None = None
    skills: int | None = None
    skill_versions: dict[str, str] = {}
    skill_tool: bool = False
    result_tool: bool = False  # the model can read what is left out of a tool's result

    collections: list[int] = []  # the ids of those that it draws on
    shared: list[int] = []  # what they pin, which is the same for every user
    pinned: list[int] = []
    pinned_overflow: bool = False  # some standing entries did not fit, so each turn looks for them

    summary: list[int] = []
    summary_end: int = 0
    waste: float = 0  # tokens spent so far on reading turns that a newer summary covers

    first: int = 0  # the verbatim turns run from this key to `last`
    last: int = -1
    anchor: int | None = None  # the user's request, when the tool loop that serves it has outgrown the rest
    recalled: dict[int, list[int]] = {}  # by the key of the turn that carries them
    unsearched: int | None = None  # a turn for which the index was out of reach
    excerpted: dict[int, int] = {}  # message key: tokens allowed; 0 leaves a line for each tool result
    detached: list[int] = []  # messages shown without their attachments, to keep the request small
    thinking: list[int] = []  # replies that think or cite, and were made from exactly what now precedes them
    asked_after: list[int] = []  # messages after which a request ended in placeholders
    reissued: bool = False  # an earlier request is also unanswered, so a reply may be to either

    settled_blocks: int = 0  # blocks that the next prompt must begin with
    settled_digest: str = ""
    provisional: bool = False  # placeholders follow them
    bridge: int | None = None  # the block that needs a breakpoint to find the last request's cache entry

    def successor(self) -> Self:
        """A copy to grow. Lists inside `recalled` are shared, so replace them rather than change them."""
        containers = {name: copy(value) for name, value in self if isinstance(value, list | dict)}
        return self.model_copy(update=containers | {"version": VERSION})

    @property
    def view(self) -> View:
        return View(self.scopes)

    def memory_lines(self) -> list[int]:
        return [*self.shared, *self.pinned, *(id for ids in self.recalled.values() for id in ids)]

    def lines(self) -> list[int]:
        fixed = [id for id in (self.system, self.tools, self.skills) if id is not None]
        return [*fixed, *self.summary, *self.memory_lines()]

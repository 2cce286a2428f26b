"""What the planner asks of a provider."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from foreword.contracts.formats import Format
from foreword.text.content import Block

Json = dict[str, Any]
_NO_PARAMETERS = {"type": "object", "properties": {}}


class Prompt(NamedTuple):
    """A planned prompt. Its turns alternate well and every call has its result."""

    tools: list[Json]  # already in the provider's own shape
    system: list[Block]
    turns: list[Json]  # each a role and a list of blocks
    pinned: int  # how many of the first blocks are pinned memory: the collections', then the user's
    ends: list[int]  # positions among the turns' blocks, where a later request looks for a cached prefix


class Cache(NamedTuple):
    """How long a prefix lives, and its prices as multiples of that of plain input."""

    life: timedelta
    read: float
    write: float


class Provider(ABC):
    format: Format
    cache: Cache

    @abstractmethod
    def readable(self, blocks: list[Block], *, reply: bool, reasoning: bool) -> list[Block]:
        """A stored message's blocks without those that this provider cannot take."""

    @abstractmethod
    def function_tool(self, function: Json) -> Json:
        """A tool from its `name` and `parameters`, with perhaps a `description` and `strict`."""

    @abstractmethod
    def request(self, prompt: Prompt) -> Json:
        """The API's arguments. This may change the prompt's blocks."""

    @abstractmethod
    def window(self, model: str) -> int:
        """The input tokens that this model can be counted on to take."""

    def mend(self, turns: list[Json], tools: Sequence[Json]) -> list[Json]:
        """The turns without references to whatever the prompt no longer holds."""
        return turns

    def resumes(self, reply: Sequence[Block]) -> bool:
        """Whether a request may end with this stored reply, for the model to go on with it."""
        return False

    def allows_running_calls(self, tools: Sequence[Json]) -> bool:
        return False

    def tool(self, tool: Json) -> Json:
        """A function in any provider's shape, in this one's. Other tools are the caller's to get right."""
        shape: Format
        match tool:
            case {"input_schema": schema}:
                shape, function = "anthropic", tool | {"parameters": schema}
            case {"type": "function", "function": {"name": _} as nested}:
                shape, function = "openai-chat", nested
            case {"type": "function", "name": _}:
                shape, function = "openai-responses", tool
            case _:
                return tool
        if shape == self.format or "name" not in function:
            return tool
        shared = {k: function[k] for k in ("name", "description", "parameters", "strict") if function.get(k)}
        return self.function_tool(shared | {"parameters": shared.get("parameters", _NO_PARAMETERS)})

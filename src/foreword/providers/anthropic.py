"""Anthropic's Messages API. Stored content is already in its blocks."""

from collections.abc import Sequence
from datetime import timedelta

from foreword.providers.anthropic_references import without_dangling
from foreword.providers.base import Cache, Json, Prompt, Provider
from foreword.providers.parts import is_foreign
from foreword.text.content import NATIVE, PAUSED, THINKING, Block, is_paused, left_out, text_block

LONG_LIVED = {"type": "ephemeral", "ttl": "1h"}
SHORT_LIVED = {"type": "ephemeral"}
WAIT_TOOL = "wait_20261101"
_CACHEABLE = ("text", "image", "document", "search_result", "container_upload", "compaction")
_TEXT_FIELDS = ("type", "text", "citations")
_NOT_SENT = (NATIVE, PAUSED, "index", "partial_json")  # ours, and what frameworks keep from a stream
MAX_BREAKPOINTS = 4


class Anthropic(Provider):
    format = "anthropic"
    cache = Cache(timedelta(minutes=5), read=0.1, write=1.25)

    def window(self, model: str) -> int:
        return 200_000

    def readable(self, blocks: list[Block], *, reply: bool, reasoning: bool) -> list[Block]:
        kept = []
        for block in blocks:
            if is_foreign(block):
                kept += [] if reply or block["type"] == "native_item" else [text_block(left_out(block))]
            elif block["type"] == "text":
                kept.append({name: value for name, value in block.items() if name in _TEXT_FIELDS})
            elif reasoning or block["type"] not in THINKING:
                kept.append({name: value for name, value in block.items() if name not in _NOT_SENT})
                if block["type"] == "tool_result" and isinstance(block.get("content"), list):
                    kept[-1]["content"] = self.readable(block["content"], reply=False, reasoning=False)
        return kept

    def function_tool(self, function: Json) -> Json:
        return {"input_schema" if name == "parameters" else name: value for name, value in function.items()}

    def mend(self, turns: list[Json], tools: Sequence[Json]) -> list[Json]:
        return without_dangling(turns, tools)

    def resumes(self, reply: Sequence[Block]) -> bool:
        return is_paused(reply)

    def allows_running_calls(self, tools: Sequence[Json]) -> bool:
        return any(tool.get("type") == WAIT_TOOL for tool in tools)

    def request(self, prompt: Prompt) -> Json:
        blocks = [block for turn in prompt.turns for block in turn["content"]]
        for end in prompt.ends:
            if block := next(filter(_is_cacheable, blocks[end::-1]), None):
                block["cache_control"] = SHORT_LIVED
        # Where there are too many, the system's mark gives way: the next block is shared by all users too.
        lasting = prompt.system[-1:] + blocks[: prompt.pinned]
        for block in lasting[len(prompt.ends) - MAX_BREAKPOINTS :]:
            block["cache_control"] = LONG_LIVED
        tools = {"tools": prompt.tools} if prompt.tools else {}
        return {"system": prompt.system, "messages": prompt.turns, **tools}


def _is_cacheable(block: Block) -> bool:
    """Whether the block is known to have a `cache_control` field."""
    return block["type"] in _CACHEABLE or block["type"].endswith(("tool_use", "tool_result"))

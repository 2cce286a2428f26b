"""From a layout to the request. The same layout, lines and messages always give the same bytes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from foreword.prompt.frames import PINNED, RECALLED, SUMMARY, Frame, framed
from foreword.prompt.layout import Layout
from foreword.prompt.stored import StoredMessage
from foreword.prompt.turns import transcribe
from foreword.text.content import REMOVED, THINKING, Block, text_block

LONG_LIVED = {"type": "ephemeral", "ttl": "1h"}
SHORT_LIVED = {"type": "ephemeral"}


@dataclass(frozen=True)
class Rendered:
    request: dict[str, Any]
    blocks: list[tuple[str, Block]]  # of the messages, each with its role
    placeholders: int

    @property
    def settled(self) -> int:
        return len(self.blocks) - self.placeholders

    def with_breakpoints(self, bridge: int | None) -> dict[str, Any]:
        """Call this last: it marks the blocks in place."""
        for position in (bridge, self.settled - 1):
            # A receipt's bridge may lie past what an erasure or a rewind has left of its request.
            block = (
                self.blocks[position][1] if position is not None and 0 <= position < self.settled else None
            )
            if block and block["type"] not in THINKING:
                block.setdefault("cache_control", SHORT_LIVED)
        return self.request


def render(layout: Layout, lines: Mapping[int, str], messages: Sequence[StoredMessage]) -> Rendered:
    def stored(id: int | None) -> list[Block]:
        return orjson.loads(lines[id]) if id is not None and id in lines else []

    def block(frame: Frame, ids: Sequence[int]) -> list[Block]:
        return [text_block(framed(frame, [lines.get(id, REMOVED) for id in ids]))] if ids else []

    system = stored(layout.system) + stored(layout.skills)
    if system:
        system[-1]["cache_control"] = LONG_LIVED
    # Not in `system`, where the user's words would carry the operator's authority.
    pinned = [each | {"cache_control": LONG_LIVED} for each in block(PINNED, layout.pinned)]
    recalled = {key: block(RECALLED, ids) for key, ids in layout.recalled.items()}
    transcript = transcribe(layout, messages, pinned + block(SUMMARY, layout.summary), recalled)
    request: dict[str, Any] = {"system": system, "messages": transcript.turns}
    if tools := stored(layout.tools):
        request["tools"] = tools
    blocks = [(turn["role"], block) for turn in transcript.turns for block in turn["content"]]
    return Rendered(request, blocks, transcript.placeholders)

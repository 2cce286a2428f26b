"""From a layout to the request. The same layout, lines and messages always give the same bytes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from foreword.prompt.frames import PINNED, RECALLED, SHARED, SUMMARY, Frame, framed
from foreword.prompt.layout import Layout
from foreword.prompt.stored import StoredMessage
from foreword.prompt.turns import Transcript, transcribe
from foreword.providers import PROVIDERS
from foreword.providers.base import Prompt, Provider
from foreword.text.content import REMOVED, Block, text_block


@dataclass(frozen=True)
class Rendered:
    provider: Provider
    prompt: Prompt
    blocks: list[tuple[str, Block]]  # of the turns, each with its role
    placeholders: int

    @property
    def settled(self) -> int:
        return len(self.blocks) - self.placeholders

    def request(self, bridge: int | None) -> dict[str, Any]:
        """Call this last: it may mark the blocks in place."""
        # A receipt's bridge may lie past what an erasure or a rewind has left of its request.
        ends = [end for end in (bridge, self.settled - 1) if end is not None and 0 <= end < self.settled]
        return self.provider.request(self.prompt._replace(ends=ends))


def render(layout: Layout, lines: Mapping[int, str], messages: Sequence[StoredMessage]) -> Rendered:
    def stored(id: int | None) -> list[Block]:
        return orjson.loads(lines[id]) if id is not None and id in lines else []

    def block(frame: Frame, ids: Sequence[int]) -> list[Block]:
        return [text_block(framed(frame, [lines.get(id, REMOVED) for id in ids]))] if ids else []

    provider, tools = PROVIDERS[layout.format], stored(layout.tools)
    # Pinned memory is not in `system`, where the user's words would carry the operator's authority.
    pinned = block(SHARED, layout.shared) + block(PINNED, layout.pinned)
    opening = pinned + block(SUMMARY, layout.summary)
    recalled = {key: block(RECALLED, ids) for key, ids in layout.recalled.items()}
    transcript = Transcript(provider.allows_running_calls(tools))
    transcribe(transcript, provider, layout, messages, opening, recalled)
    turns = provider.mend(transcript.turns, tools)
    prompt = Prompt(tools, stored(layout.system) + stored(layout.skills), turns, len(pinned), [])
    blocks = [(turn["role"], block) for turn in turns for block in turn["content"]]
    return Rendered(provider, prompt, blocks, transcript.placeholders)

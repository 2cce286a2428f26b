"""Anthropic's published prompt caching rules, as a simulation that needs no server."""

import json
from itertools import accumulate

from foreword.text.tokens import estimate_tokens
from tests.standins.prompt import breakpoints, digest, extend, inner_blocks, is_thinking, parts

LOOKBACK = 20
SECONDS = {"5m": 300, "1h": 3600}
MEDIA_TOKENS = 1600  # About what a full-size image costs. PDFs are not opened, and count the same.
_MINIMUM_PREFIX = {
    "haiku-4-5": 4096,
    "opus-4-5": 4096,
    "opus-4-6": 4096,
    "opus-4-7": 2048,
    "opus-4-8": 1024,
    "sonnet-4-6": 1024,
    "sonnet-5-5": 512,
    "sonnet-5": 1024,
}


def minimum_prefix(model):
    return next((tokens for name, tokens in _MINIMUM_PREFIX.items() if name in model), 512)


class PromptCache:
    """One workspace's cache."""

    def __init__(self, count_tokens=estimate_tokens):
        self._count = count_tokens
        self._entries = {}  # digest of a prefix -> (when it expires, its lifetime)

    def usage(self, request, now):
        """The API's usage fields for sending `request` at `now` (seconds). Reads and writes the cache."""
        found = parts(request)
        keys, positions = _keys(request, found), _positions(found)
        totals = list(accumulate(self.tokens(part.block) for part in found))
        minimum = minimum_prefix(request["model"])
        marks = [(index, ttl) for index, ttl in breakpoints(request, found) if totals[index] >= minimum]

        self._entries = {key: entry for key, entry in self._entries.items() if entry[0] > now}
        hits = [hit for index, _ in marks if (hit := self._look_back(index, keys, positions)) is not None]
        for hit in hits:
            lifetime = self._entries[keys[hit]][1]
            self._entries[keys[hit]] = (now + lifetime, lifetime)

        cached = read = max((totals[hit] for hit in hits), default=0)
        written = {"5m": 0, "1h": 0}
        for index, ttl in marks:
            if totals[index] > cached:
                self._entries[keys[index]] = (now + SECONDS[ttl], SECONDS[ttl])
                written[ttl] += totals[index] - cached
                cached = totals[index]
        return {
            "input_tokens": totals[-1] - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": count for ttl, count in written.items()},
            "output_tokens": 0,
        }

    def tokens(self, block):
        """What one block, or one tool definition, costs."""
        kind = block.get("type")
        if kind == "text":
            return self._count(block["text"])
        if is_thinking(block):
            return self._count(block.get("thinking", ""))
        if kind in ("tool_result", "search_result"):
            return sum(map(self.tokens, inner_blocks(block)))
        if kind in ("image", "document"):
            source = block["source"]
            return self._count(source["data"]) if source["type"] == "text" else MEDIA_TOKENS
        shown = {name: value for name, value in block.items() if name not in ("type", "id", "cache_control")}
        shown = {name: value for name, value in shown.items() if value is not None}
        return self._count(json.dumps(shown, ensure_ascii=False, separators=(",", ":")))

    def _look_back(self, mark, keys, positions):
        for index in range(mark, -1, -1):
            if positions[mark] - positions[index] >= LOOKBACK:
                break
            if keys[index] in self._entries:
                return index
        return None


def _keys(request, found):
    """The digest of each prefix. Settings outside the prompt join the key where they start to matter."""
    output = request.get("output_config") or {}
    has_images = any(
        block.get("type") == "image" for part in found for block in (part.block, *inner_blocks(part.block))
    )
    for_system = digest(output.get("format"))
    for_turns = digest(
        for_system, request.get("tool_choice"), request.get("thinking"), output.get("effort"), has_images
    )
    settings = {"tools": "", "system": for_system}
    prefixes = list(accumulate(found, extend, initial=request["model"]))[1:]
    return [key + settings.get(part.place, for_turns) for key, part in zip(prefixes, found, strict=True)]


def _positions(found):
    """A run of tool_use blocks is one position, and so is a run of tool_result blocks."""
    kinds = [part.block.get("type") for part in found]
    steps = (
        not (kind == before and kind in ("tool_use", "tool_result"))
        for before, kind in zip([None, *kinds], kinds, strict=False)
    )
    return list(accumulate(steps, initial=0))[1:]

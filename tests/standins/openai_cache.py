"""OpenAI's automatic prompt caching: the longest prefix seen before, from 1,024 tokens, in steps of 128."""

import json
from itertools import accumulate

from foreword.text.tokens import estimate_tokens
from tests.standins.cache import MEDIA_TOKENS
from tests.standins.prompt import digest

MINIMUM = 1024
STEP = 128
SECONDS = 1800
_UNREAD = ("id", "status", "annotations", "logprobs", "prompt_cache_breakpoint")


def prompt_of(request, items=None):
    """A request of either API as the model reads it: (whose, piece) for each tool, part and call."""
    if items is None:
        items = request.get("messages") or request["input"]
    found = [("tools", tool) for tool in request.get("tools") or []]
    if request.get("instructions"):
        found.append(("system", request["instructions"]))
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if "role" not in item:
            found.append((item["type"], _read(item)))
            continue
        whose = " ".join(filter(None, map(item.get, ("role", "name", "tool_call_id"))))
        content = item.get("content") or []
        for part in [{"text": content}] if isinstance(content, str) else content:
            found.append((whose, part["text"] if "text" in part else _read(part)))
        found += [(whose, call) for call in item.get("tool_calls") or []]
    return found


def _read(value):
    return {name: value[name] for name in sorted(value) if name not in _UNREAD and value[name] is not None}


class PrefixCache:
    """One organisation's cache."""

    def __init__(self, count_tokens=estimate_tokens):
        self._count = count_tokens
        self._expiry = {}  # by the digest of a prefix

    def tokens(self, piece):
        if isinstance(piece, str):
            return self._count(piece)
        if piece.get("type") in ("image_url", "file", "input_image", "input_file", "input_audio"):
            return MEDIA_TOKENS
        return self._count(json.dumps(piece, ensure_ascii=False, separators=(",", ":")))

    def usage(self, model, prompt, now):
        """(All input tokens, those read from the cache) for sending `prompt` at `now` (seconds)."""
        keys = list(accumulate(prompt, digest, initial=model))[1:]
        totals = list(accumulate((self.tokens(piece) for _, piece in prompt), initial=0))[1:]
        hits = [total for key, total in zip(keys, totals, strict=True) if self._expiry.get(key, now) > now]
        self._expiry |= dict.fromkeys(keys, now + SECONDS)
        read = max(hits, default=0)
        return max(totals, default=0), read - read % STEP if read >= MINIMUM else 0

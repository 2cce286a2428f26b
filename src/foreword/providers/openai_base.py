"""What OpenAI's two APIs have in common."""

import re
from abc import abstractmethod
from datetime import timedelta

import orjson

from foreword.providers.base import Cache, Json, Provider
from foreword.text.content import NATIVE, Block, blocks_of, left_out, spoken, text_block
from foreword.text.digests import digest

_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
MAX_ID = 40
_WINDOWS = {"gpt-4.1": 1_000_000, "gpt-5": 272_000, "o3": 200_000, "o4": 200_000}


class OpenAI(Provider):
    cache = Cache(timedelta(minutes=30), read=0.1, write=1)

    def window(self, model: str) -> int:
        return next((tokens for name, tokens in _WINDOWS.items() if model.startswith(name)), 128_000)

    def native(self, block: Block) -> Json:
        """What the block holds for this provider alone."""
        fields: Json = block.get(NATIVE, {}).get(self.format, {})
        return fields

    def readable(self, blocks: list[Block], *, reply: bool, reasoning: bool) -> list[Block]:
        kept = []
        for block in blocks:
            kind = block["type"]
            if kind == "tool_result":
                inner = blocks_of(block.get("content") or [])
                kept.append(block | {"content": self.readable(inner, reply=False, reasoning=False)})
            elif kind in ("text", "tool_use"):
                kept.append(block)
            elif kind.startswith(NATIVE) and self.native(block):
                kept += [block] if reasoning or kind != "native_reasoning" else []
            elif not reply and kind != "native_item":
                kept.append(block if self.attachment(block) else text_block(_in_words(block)))
        return kept

    @abstractmethod
    def attachment(self, block: Block) -> Json | None:
        """The content part for an image or a file, if this provider can be sent it."""


def _in_words(block: Block) -> str:
    """A text file or a search result as its text; anything else as a line that says it is missing."""
    words = "\n".join(text for _, text in spoken("user", [block]))
    about = [value for name in ("title", "source", "context") if isinstance(value := block.get(name), str)]
    return (
        "\n".join([f"[Attached: {', '.join(about) or 'text'}]", words]) if words.strip() else left_out(block)
    )


def url_of(block: Block) -> str | None:
    match block.get("source"):
        case {"type": "url", "url": str(url)}:
            return url
        case {"type": "base64", "media_type": media_type, "data": data}:
            return f"data:{media_type};base64,{data}"
    return None


def call_id(id: str) -> str:
    return id if len(id) <= MAX_ID else f"call_{digest(id)}"


def called(block: Block, *, custom: bool) -> Json:
    """A call's name, and its input as text."""
    name, given = _NOT_IN_NAME.sub("_", block["name"])[:64] or "tool", block["input"]
    if custom and list(given) == ["input"] and isinstance(given["input"], str):
        return {"name": name, "input": given["input"]}
    return {"name": name, "input" if custom else "arguments": orjson.dumps(given).decode()}


def result_blocks(result: Block) -> list[Block]:
    """These APIs have no flag for an error, so the result says it."""
    blocks = blocks_of(result.get("content") or [])
    return [text_block("Error:"), *blocks] if result.get("is_error") else blocks


def usage_of(total: object, details: object) -> Json:
    """OpenAI counts cached tokens among the input, where stored usage has them apart."""
    counts = details if isinstance(details, dict) else {}
    read, written = counts.get("cached_tokens") or 0, counts.get("cache_write_tokens") or 0
    if not (isinstance(total, int) and isinstance(read, int) and isinstance(written, int)):
        raise ValueError("usage must count tokens in whole numbers")
    return {
        "input_tokens": max(total - read - written, 0),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
    }

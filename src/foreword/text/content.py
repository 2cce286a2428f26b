"""What a message's content says, whether it is a string or Anthropic blocks."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson

from foreword.text.tokens import estimate_tokens

Block = dict[str, Any]
Content = str | list[Block]

REMOVED = "[removed]"
MARK = 'source="foreword"'  # on every tag that Foreword puts in a prompt
THINKING = ("thinking", "redacted_thinking")
IMAGE_TOKENS = 5_000  # about the most that the API charges for one image
BLOCK_TOKENS = 4
_OPENING = re.compile(rf"<(memory|summary|skills) {MARK}>")


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def blocks_of(content: Content) -> list[Block]:
    return [text_block(content)] if isinstance(content, str) else content


def spoken(role: str, content: Content) -> Iterator[tuple[str, str]]:
    """Each searchable text with whose it is: the user's, the assistant's, or a tool's."""
    for block in blocks_of(content):
        match block:
            case {"type": "text", "text": str(text)}:
                yield role, text
            case {"type": "tool_use", "name": name, "input": arguments}:
                yield role, f"{name}({orjson.dumps(arguments).decode()})"
            case {"type": "tool_result" | "search_result" | "mcp_tool_result", "content": str() | list()}:
                yield from (("tool", text) for _, text in spoken("tool", block["content"]))
            case {"type": "document", "source": {"type": "text", "data": str(text)}}:
                yield "tool", text


def said(content: Content) -> str:
    """The speaker's own words, without tool traffic or attachments."""
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")


def step_of(role: str, content: Content) -> str:
    if role != "user":
        return "reply" if role == "assistant" else role
    return "result" if any(block["type"] == "tool_result" for block in blocks_of(content)) else "request"


def content_tokens(content: Content) -> int:
    return sum(BLOCK_TOKENS + _block_tokens(block) for block in blocks_of(content))


def _block_tokens(block: Block) -> int:
    match block:
        case {"type": "text", "text": str(text)}:
            return estimate_tokens(text)
        case {"type": "image"}:
            return IMAGE_TOKENS
        case {"type": "document", "source": {"type": "base64", "data": str(data)}}:
            return IMAGE_TOKENS + len(data) // 20
        case {"type": "tool_result", "content": str() | list() as inner}:
            return estimate_tokens(str(block.get("tool_use_id"))) + 30 + content_tokens(inner)
    return estimate_tokens(orjson.dumps(block).decode())


def without_echoes(content: Content) -> Content:
    """Drop what Foreword itself injected. Sent back as transcript, it would outlive its sources."""
    if isinstance(content, str):
        return strip_echoes(content)
    return [b | {"text": strip_echoes(b["text"])} if b["type"] == "text" else b for b in content]


def strip_echoes(text: str) -> str:
    kept, position = [], 0
    while opening := _OPENING.search(text, position):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            break
        kept.append(text[position : opening.start()])
        position = end + len(closing)
    return "".join(kept) + text[position:]


def rewritten(content: Content, rewrite: Callable[[str], str]) -> Content:
    """The content with `rewrite` applied to each of its texts, those inside tool results included."""
    if isinstance(content, str):
        return rewrite(content)
    blocks = []
    for block in content:
        if block["type"] == "text":
            block = block | {"text": rewrite(block["text"])}
        elif block["type"] == "tool_result" and block.get("content"):
            block = block | {"content": rewritten(block["content"], rewrite)}
        blocks.append(block)
    return blocks


def unquoted(content: Content) -> Content:
    """Without what Foreword's own tools returned."""
    return rewritten(content, lambda text: text and (strip_echoes(text) or REMOVED))


def blanked(content: Content) -> Content:
    """The turn's structure, so that tool calls still pair with results, and none of its words."""
    kept: list[Block] = []
    for block in blocks_of(content):
        if block["type"] == "tool_use":
            kept.append({"type": "tool_use", "id": block["id"], "name": block["name"], "input": {}})
        elif block["type"] == "tool_result":
            kept.append({"type": "tool_result", "tool_use_id": block["tool_use_id"], "content": REMOVED})
    return kept or REMOVED


def is_boundary(steps: Sequence[str], position: int) -> bool:
    """Whether a conversation can begin at `position` with no tool call parted from its result."""
    later = steps[position : position + 20]
    if steps[position] == "reply":
        if position == 0 or steps[position - 1] == "result":
            return True
        return steps[position - 1] != "request" and "result" not in later  # a run of the assistant's turns
    if steps[position] != "request":
        return False
    return next((step for step in later if step in ("reply", "result")), "reply") == "reply"

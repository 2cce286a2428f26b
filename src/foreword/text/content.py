"""What a message's content says, whether it is a string or blocks.

Blocks are Anthropic's. What only another provider knows is under a block's `native` key, by format: either
extra fields, or all there is to a `native_part`, `native_item` or `native_reasoning` block.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson

from foreword.text.pdf import pdf_tokens
from foreword.text.tokens import estimate_tokens

Block = dict[str, Any]
Content = str | list[Block]

REMOVED = "[removed]"
MARK = 'source="foreword"'  # on every tag that Foreword puts in a prompt
NATIVE = "native"
PAUSED = "paused"  # on the last block of a reply that the API broke off, to go on with in the next request
THINKING = ("thinking", "redacted_thinking", "native_reasoning")
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")  # the API runs these itself
IMAGE_TOKENS = 5_000  # about the most that the API charges for one image
BLOCK_TOKENS = 4
_ENCODED = re.compile(r"[A-Za-z0-9+/=_-]{8000,}")  # a picture or a file, inside a block of unknown shape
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
            case {"type": "document", "source": {"type": "content"}}:
                yield from spoken("tool", [b for b in inner_blocks(block) if b["type"] == "text"])


def inner_blocks(block: Block) -> list[Block]:
    """Those directly inside a tool's result, a search result or a document."""
    source = block.get("source")
    inner = source.get("content") if isinstance(source, dict) else block.get("content")
    if isinstance(inner, str):
        return [text_block(inner)] if isinstance(source, dict) else []
    listed = inner if isinstance(inner, list) else [inner]
    return [each for each in listed if isinstance(each, dict) and isinstance(each.get("type"), str)]


def server_call_of(block: Block) -> str | None:
    """The id of the server's call that this block answers, or whose code made this call."""
    match block:
        case {"type": "tool_use", "caller": {"tool_id": str(id)}}:
            return id
        case {"type": str(kind), "tool_use_id": str(id)} if kind.endswith("_tool_result"):
            return id
    return None


def is_paused(reply: Sequence[Block]) -> bool:
    """Whether the reply broke off among the server's own tools, with nothing for the client to do."""
    if not reply or any(block["type"] == "tool_use" for block in reply):
        return False
    return reply[-1]["type"] in SERVER_CALLS or PAUSED in reply[-1]


def without_last_thinking(reply: list[Block]) -> list[Block]:
    """No API takes thinking that led to nothing."""
    end = len(reply)
    while end and reply[end - 1]["type"] in THINKING:
        end -= 1
    return reply[:end]


def is_citable(content: Content) -> bool:
    sources = ("document", "search_result", "web_search_result")
    return any(b["type"] in sources or is_citable(inner_blocks(b)) for b in blocks_of(content))


def uncited(blocks: list[Block]) -> list[Block]:
    return [{k: v for k, v in b.items() if k != "citations"} if b["type"] == "text" else b for b in blocks]


def is_attachment(block: Block) -> bool:
    """Whether the block is a picture, a sound or a file, other than one of plain text."""
    if block["type"] == "document":
        return not any(spoken("user", [block]))
    return block["type"] in ("image", "native_part")


def left_out(block: Block) -> str:
    """The line that stands in for an attachment."""
    what = {"image": "An image", "document": "A document"}.get(block["type"], "An attachment")
    title = f" called {orjson.dumps(block['title']).decode()[:200]}" if block.get("title") else ""
    return f"[{what}{title} was left out here.]"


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
            return pdf_tokens(data) or IMAGE_TOKENS + len(data) // 20
        case {"type": "document", "source": {"type": "url" | "file"}} | {"type": "native_part"}:
            return IMAGE_TOKENS  # what it holds cannot be seen from here
        case {"type": "tool_result", "content": str() | list() as inner}:
            return estimate_tokens(str(block.get("tool_use_id"))) + 30 + content_tokens(inner)
        case {"type": "tool_use" | "document" | "search_result"}:
            return estimate_tokens(orjson.dumps(block).decode())
    rest, encoded = _ENCODED.subn("", orjson.dumps(block).decode())
    return estimate_tokens(rest) + encoded * IMAGE_TOKENS


def without_echoes(content: Content) -> Content:
    """Drop what Foreword itself injected. Sent back as transcript, it would outlive its sources."""
    if isinstance(content, str):
        return strip_echoes(content)
    return [b | {"text": strip_echoes(b["text"])} if b["type"] == "text" else b for b in content]


def strip_echoes(text: str) -> str:
    if "<" not in text:
        return text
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
            kept.append(_only(block, "type", "id", "name", "toolset_name") | {"input": {}})
        elif block["type"] == "tool_result":
            kept.append(_only(block, "type", "tool_use_id", "toolset_name", "status") | {"content": REMOVED})
    return kept or REMOVED


def _only(block: Block, *names: str) -> Block:
    return {name: block[name] for name in names if block.get(name) is not None}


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

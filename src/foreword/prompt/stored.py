"""A stored message as a prompt shows it: whole, or as an excerpt."""

from dataclasses import dataclass, field

import orjson

from foreword.store.rows import Step
from foreword.text.content import (
    NATIVE,
    THINKING,
    Block,
    Content,
    blocks_of,
    content_tokens,
    is_attachment,
    left_out,
    said,
    spoken,
    text_block,
)
from foreword.text.excerpts import excerpt

TURN_OVERHEAD = 4
CALL_OVERHEAD = 50  # for the result that stands in if a call gets none


@dataclass(slots=True)
class StoredMessage:
    key: int
    step: Step
    speaker: str | None
    tokens: int
    content: Content
    corrected: bool = False  # one of its memories was edited, and now says what the turn does not
    size: int = 0  # of its content as JSON
    _overhead: int = field(init=False)
    _excerpts: dict[int, tuple[Content, int]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        calls = 0 if isinstance(self.content, str) else sum(b["type"] == "tool_use" for b in self.content)
        speaker = 20 + len(self.speaker.encode()) if self.speaker else 0
        self._overhead = TURN_OVERHEAD + calls * CALL_OVERHEAD + speaker

    def shown(self, limit: int | None) -> Content:
        """Within about `limit` tokens, if there is one."""
        return self.content if limit is None else self._excerpt(limit)[0]

    def cost(self, limit: int | None) -> int:
        """The tokens that `shown` adds to a prompt."""
        return self._overhead + (self.tokens if limit is None else self._excerpt(limit)[1])

    def _excerpt(self, limit: int) -> tuple[Content, int]:
        if limit not in self._excerpts:
            self._excerpts[limit] = _excerpted(self, limit)
        return self._excerpts[limit]


def detached(content: Content) -> list[Block]:
    """With a line in place of each attachment."""
    kept = []
    for block in blocks_of(content):
        if block["type"] == "tool_result":
            block = _common(block) | {"content": detached(block.get("content") or [])}
        if block["type"] != "native_item":  # it may hold a picture that the model made
            kept.append(text_block(left_out(block)) if is_attachment(block) else block)
    return kept


def _common(block: Block) -> Block:
    """Without the copy of its content that is kept for one provider."""
    return {name: value for name, value in block.items() if name != NATIVE}


def _excerpted(message: StoredMessage, tokens: int) -> tuple[Content, int]:
    """The message within about `tokens`, keeping the structure of its tool calls and results."""
    blocks = detached(message.content)
    tools = [block for block in blocks if block["type"] in ("tool_use", "tool_result")]
    rest = [block for block in blocks if block["type"] not in ("tool_use", "tool_result", *THINKING)]
    chars = 3 * tokens // (len(tools) + 1)
    while True:
        short = [_short_tool_block(block, chars) for block in tools]
        if rest:
            words = excerpt("\n".join(text for _, text in spoken("user", rest)), chars)
            short.insert(
                0 if message.step == "reply" else len(short), text_block(words or "[attachment left out]")
            )
        if (cost := content_tokens(short)) <= tokens or not chars:
            return short, cost
        chars = chars * 2 // 3


def _short_tool_block(block: Block, chars: int) -> Block:
    if block["type"] == "tool_result":
        return block | {"content": excerpt(said(block.get("content") or ""), chars) or "[left out]"}
    arguments = orjson.dumps(block["input"]).decode()
    return (
        block
        if len(arguments) <= chars
        else _common(block) | {"input": {"excerpt": excerpt(arguments, chars)}}
    )

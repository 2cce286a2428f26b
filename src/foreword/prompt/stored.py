"""A stored message as a prompt shows it: whole, or as an excerpt."""

from dataclasses import dataclass, field

import orjson

from foreword.prompt.results import as_excerpt, as_line, fair_limits
from foreword.store.keys import turn_of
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
    spoken,
    text_block,
)
from foreword.text.excerpts import excerpt
from foreword.text.results import result_name

TURN_OVERHEAD = 4
CALL_OVERHEAD = 50  # for the result that stands in if a call gets none
GAP_TOKENS = 100  # for what wraps an excerpt of a result, and says what is missing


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
    _excerpts: dict[tuple[int, bool], tuple[Content, int]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        calls = 0 if isinstance(self.content, str) else sum(b["type"] == "tool_use" for b in self.content)
        speaker = 20 + len(self.speaker.encode()) if self.speaker else 0
        self._overhead = TURN_OVERHEAD + calls * CALL_OVERHEAD + speaker

    def shown(self, limit: int | None, readable: bool) -> Content:
        """Within about `limit` tokens, if there is one. `readable`: a tool can read the rest of a result."""
        return self.content if limit is None else self._excerpt(limit, readable)[0]

    def cost(self, limit: int | None) -> int:
        """The tokens that `shown` adds to a prompt."""
        return self._overhead + (self.tokens if limit is None else self._excerpt(limit, True)[1])

    def _excerpt(self, limit: int, readable: bool) -> tuple[Content, int]:
        if (limit, readable) not in self._excerpts:
            is_result = self.step == "result"
            short = _short_results(self, limit, readable) if is_result else _excerpted(self, limit)
            self._excerpts[limit, readable] = short, content_tokens(short)
        return self._excerpts[limit, readable]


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


def _short_results(message: StoredMessage, tokens: int, readable: bool) -> list[Block]:
    """Each result as an excerpt, or as a line if there are no `tokens`. What came with them stays."""
    blocks = list(blocks_of(message.content))
    places = [at for at, block in enumerate(blocks) if block["type"] == "tool_result"]
    limits = fair_limits({at: content_tokens([blocks[at]]) for at in places}, tokens) if tokens else {}
    for position, at in enumerate(places):
        name, result = result_name(turn_of(message.key), position), blocks[at]
        if at in limits:
            short = as_excerpt(result, name, readable, max(limits[at] - GAP_TOKENS, 0))
        else:
            short = result if tokens else as_line(result, name, readable)
        blocks[at] = result if short is result else _common(short)
    return blocks


def _excerpted(message: StoredMessage, tokens: int) -> list[Block]:
    """A request or a reply within about `tokens`, keeping the structure of its tool calls."""
    blocks = detached(message.content)
    calls = [block for block in blocks if block["type"] == "tool_use"]
    rest = [block for block in blocks if block["type"] not in ("tool_use", *THINKING)]
    chars = 3 * tokens // (len(calls) + 1)
    while True:
        short = [_short_call(block, chars) for block in calls]
        if rest:
            words = excerpt("\n".join(text for _, text in spoken("user", rest)), chars)
            short.insert(0, text_block(words or "[attachment left out]"))
        if content_tokens(short) <= tokens or not chars:
            return short
        chars = chars * 2 // 3


def _short_call(block: Block, chars: int) -> Block:
    arguments = orjson.dumps(block["input"]).decode()
    return (
        block
        if len(arguments) <= chars
        else _common(block) | {"input": {"excerpt": excerpt(arguments, chars)}}
    )

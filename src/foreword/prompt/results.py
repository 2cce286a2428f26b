"""Tool results that a prompt shows only in part: a line for an old one, an excerpt of a huge new one."""

from collections.abc import Mapping

from foreword.contracts.tools import RESULT_TOOL
from foreword.store.sql import to_json
from foreword.text.content import MARK, Block, inner_blocks, is_attachment, text_block
from foreword.text.results import clipped, failure, identifiers, result_text
from foreword.text.tokens import estimate_tokens

OPENING_CHARS = 80
SHORT_CHARS = 400  # a line would be no shorter


def as_line(result: Block, name: str, readable: bool) -> Block:
    """`readable` says that the prompt offers the tool that reads a result."""
    text, attached = result_text(result), sum(map(is_attachment, inner_blocks(result)))
    if len(text) <= SHORT_CHARS and not attached:
        return result
    sizes = [f"{len(text):,} characters"] * bool(text) + [f"{attached} attached"] * bool(attached)
    parts = [f"Result {name} was left out to save room ({' and '.join(sizes)})."]
    is_ours = MARK in text  # memory is not stored a second time, so it cannot be read back
    if error := failure(result):
        parts.append(f"It reported: {to_json(error)}.")
    elif text and not is_ours:
        parts.append(f"It began: {to_json(clipped(text, OPENING_CHARS))}.")
    if not is_ours and (named := identifiers(text)):
        parts.append(f"It named: {' '.join(named)}.")
    if readable and text and not is_ours:
        parts.append(f'To read it, call {RESULT_TOOL["name"]} with result "{name}".')
    else:
        parts.append("To see it, repeat the call, if that changes nothing.")
    return result | {"content": f"[{' '.join(parts)}]"}


def as_excerpt(result: Block, name: str, readable: bool, tokens: int) -> Block:
    """The start and the end, within about `tokens`, and the result's pictures."""
    text = result_text(result)
    if (cost := estimate_tokens(text)) <= tokens:
        return result
    chars = len(text)
    while cost > tokens and chars:
        chars = chars * tokens * 19 // (cost * 20)
        head, tail = text[: chars * 2 // 3], text[len(text) - chars // 3 :]
        cost = estimate_tokens(head + tail)
    how = (
        f'call {RESULT_TOOL["name"]} with result "{name}" and offset {len(head)}'
        if readable
        else "ask the tool for less at a time"
    )
    gap = f"[{len(text) - len(head) - len(tail):,} characters left out. To read them, {how}.]"
    attached = [block for block in inner_blocks(result) if is_attachment(block)]
    return result | {"content": [text_block(f"{head}\n{gap}\n{tail}"), *attached]}


def fair_limits(sizes: Mapping[int, int], room: int) -> dict[int, int]:
    """For those that must be cut to fit `room`: the small stay whole, and the rest share what is left."""
    left = sorted(sizes, key=sizes.__getitem__, reverse=True)
    while left and sizes[left[-1]] * len(left) <= room:
        room -= sizes[left.pop()]
    return {key: max(room // len(left), 1) for key in left}

"""Keeping a request within the APIs' limits on bytes and pictures, which tokens say little about."""

from collections.abc import Sequence

from foreword.prompt.draft import Draft
from foreword.prompt.history import current_turn
from foreword.prompt.layout import Layout
from foreword.prompt.stored import StoredMessage
from foreword.text.content import Content, blocks_of, inner_blocks, is_attachment

MAX_BYTES = 28_000_000  # of the 32 MB in a request; the rest is for the system text, tools and memory
MAX_ATTACHMENTS = 100


def settle_attachments(draft: Draft) -> None:
    if keys := choose_detached(draft.layout, draft.messages):
        draft.layout.detached = [*draft.layout.detached, *keys]
        draft.rebuild("ceiling")


def choose_detached(layout: Layout, messages: Sequence[StoredMessage]) -> list[int]:
    """The oldest go, down to half so that it is seldom needed. The current turn's go only if they must."""
    attached = [m for m in messages if m.key not in layout.detached]
    counts = {m.key: _attachments(m.shown(layout.excerpted.get(m.key), True)) for m in attached}
    shown = [m for m in attached if counts[m.key] or m.key not in layout.excerpted]
    size, count = sum(m.size for m in shown), sum(counts.values())

    def fits(share: float) -> bool:
        return size <= share * MAX_BYTES and count <= share * MAX_ATTACHMENTS

    if fits(1):
        return []
    current, chosen = current_turn(messages), []
    for message in sorted(shown, key=lambda message: message.key in current):
        if fits(1 if message.key in current else 0.5):
            break
        if counts.get(message.key):
            chosen.append(message.key)
            size, count = size - message.size, count - counts[message.key]
    return chosen


def _attachments(content: Content) -> int:
    blocks = blocks_of(content)
    inner = [each for block in blocks if block["type"] == "tool_result" for each in inner_blocks(block)]
    return sum(is_attachment(block) or _holds_picture(block) for block in blocks + inner)


def _holds_picture(block: dict[str, object]) -> bool:
    """A screenshot of OpenAI's computer tool, or a picture that its model made."""
    match block.get("native"):
        case {"openai-responses": {"type": "computer_call_output" | "image_generation_call"}}:
            return True
    return False

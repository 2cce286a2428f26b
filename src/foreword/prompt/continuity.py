"""Rendering a draft, and checking that it extends the last request. Any change to that is a rebuild."""

from foreword.prompt.draft import Draft
from foreword.prompt.layout import Layout
from foreword.prompt.render import Rendered, render
from foreword.prompt.stored import StoredMessage
from foreword.text.content import THINKING, Block, blocks_of
from foreword.text.digests import ordered_digest

LOOKBACK_BLOCKS = 18  # the API looks 20 back from a breakpoint


def finish(draft: Draft) -> Rendered:
    layout, previous, lines = draft.layout, draft.previous, draft.loader.texts()
    following = next((m for m in draft.messages if previous and m.key > previous.last), None)
    layout.thinking = replayable_thinking(draft, following)
    rendered = render(layout, lines, draft.messages)
    if previous and not draft.rebuilt and not extends(draft, previous, rendered):
        draft.rebuild("history")
        layout.thinking = []
        rendered = render(layout, lines, draft.messages)
    if draft.is_new_turn or draft.rebuilt:
        layout.reissued, layout.bridge = is_last_unanswered(draft), bridge(draft, rendered)
    if previous and previous.provisional and following and following.step != "reply":
        draft.rebuild("placeholder")  # it came last, so nothing is bound to it and the cache is unharmed
    layout.last = draft.messages[-1].key if draft.messages else -1
    layout.asked_after = [key for key in layout.asked_after if key != layout.last]
    if draft.messages and rendered.placeholders:
        layout.asked_after.append(layout.last)
    layout.settled_blocks, layout.provisional = rendered.settled, rendered.placeholders > 0
    layout.settled_digest = ordered_digest(rendered.blocks[: rendered.settled])
    return rendered


def replayable_thinking(draft: Draft, following: StoredMessage | None) -> list[int]:
    """The replies whose thinking and citations can only have come from what now precedes them."""
    if draft.previous is None or draft.rebuilt:
        return []
    thought = following and any(map(_is_bound, blocks_of(following.content)))
    if following and thought and not draft.previous.reissued:
        return [*draft.layout.thinking, following.key]
    return draft.layout.thinking


def _is_bound(block: Block) -> bool:
    return block["type"] in THINKING or bool(block.get("citations"))


def extends(draft: Draft, previous: Layout, rendered: Rendered) -> bool:
    intact = any(message.key == previous.last for message in draft.messages)
    return intact and ordered_digest(rendered.blocks[: previous.settled_blocks]) == previous.settled_digest


def is_last_unanswered(draft: Draft) -> bool:
    """Whether a reply to the last request may still be on its way."""
    last = draft.layout.last
    answered = any(message.step == "reply" and message.key > last for message in draft.messages)
    return not answered and any(message.key == last for message in draft.messages)


def bridge(draft: Draft, rendered: Rendered) -> int | None:
    """The end of the last request, if it is too far back for the new breakpoint to find."""
    if draft.previous is None or draft.rebuilt:
        return None
    end = draft.previous.settled_blocks
    return end - 1 if rendered.settled - end > LOOKBACK_BLOCKS else None

"""Which turns a prompt has verbatim: when to adopt a summary, and how the ceiling is kept."""

from collections.abc import Sequence

from foreword.prompt.layout import Layout
from foreword.prompt.material import MAX_MESSAGES, Material, Message
from foreword.prompt.render import SUMMARY, frame_tokens, line_tokens
from foreword.prompt.turns import excerpted
from foreword.store.lines import observation_of
from foreword.text.content import content_tokens, is_boundary

CACHE_READ = 0.1
CACHE_WRITE = 1.25
TURN_OVERHEAD = 4
CALL_OVERHEAD = 50  # for the result that stands in if a call gets none


def summary_within(ids: Sequence[int], material: Material, ceiling: int) -> list[int]:
    """The latest of the summary's remaining lines that fit in a third of the ceiling."""
    room, kept = ceiling // 3 - frame_tokens(SUMMARY), []
    for id in reversed(ids):
        if id in material.lines and (room := room - line_tokens(material.lines[id].text)) >= 0:
            kept.append(id)
    return kept[::-1]


def summary_tokens(ids: Sequence[int], material: Material) -> int:
    return frame_tokens(SUMMARY) + sum(line_tokens(material.lines[id].text) for id in ids) if ids else 0


def is_remarked(shown: Sequence[int], newest: Sequence[int], material: Material) -> bool:
    """Whether an observation in the prompt has since been marked as outdated, or holds again."""

    def labels(ids: Sequence[int]) -> dict[object, str]:
        observations = (observation_of(material.lines[id]) for id in ids)
        return {(each.cites, each.text): each.role for each in observations}

    now = labels(newest)
    return any(now.get(observed, label) != label for observed, label in labels(shown).items())


def worth_adopting(
    layout: Layout, material: Material, messages: Sequence[Message], summary: Sequence[int], first: int
) -> bool:
    """Once reading the covered turns from the cache has cost as much as writing the cache anew would."""
    recalled = {
        key: sum(line_tokens(material.lines[id].text) for id in ids if id in material.lines)
        for key, ids in layout.recalled.items()
    }
    cached = [
        (m.key, tokens_of(layout, m) + recalled.get(m.key, 0)) for m in messages if m.key <= layout.last
    ]
    new = summary_tokens(summary, material)
    saving = (
        sum(tokens for key, tokens in cached if key < first) + summary_tokens(layout.summary, material) - new
    )
    layout.waste += CACHE_READ * max(saving, 0)
    return layout.waste >= (CACHE_WRITE - CACHE_READ) * (
        new + sum(tokens for key, tokens in cached if key >= first)
    )


def tokens_of(layout: Layout, message: Message) -> int:
    limit = layout.excerpted.get(message.key)
    tokens = message.tokens if limit is None else content_tokens(excerpted(message, limit))
    calls = 0 if isinstance(message.content, str) else sum(b["type"] == "tool_use" for b in message.content)
    speaker = 20 + len(message.speaker.encode()) if message.speaker else 0
    return tokens + TURN_OVERHEAD + calls * CALL_OVERHEAD + speaker


def current_turn(messages: Sequence[Message]) -> set[int]:
    """What is never cut: the user's latest request, and all that has come in since the latest reply."""
    current: set[int] = set()
    for message in reversed(messages):
        if message.step == "result" or (message.step == "request" and not current):
            current.add(message.key)
        else:
            break
    request = next((message.key for message in reversed(messages) if message.step == "request"), None)
    return current if request is None else current | {request}


def keep_under_ceiling(layout: Layout, material: Material, messages: Sequence[Message], ceiling: int) -> bool:
    """Excerpt oversized turns; then let the oldest go, down to half, so that it is seldom needed."""
    current = current_turn(messages)
    room = ceiling - summary_tokens(layout.summary, material)

    def costs() -> list[int]:
        return [0 if message.key in current else tokens_of(layout, message) for message in messages]

    if sum(costs()) <= room and len(messages) <= MAX_MESSAGES:
        return False
    before = layout.first, dict(layout.excerpted)
    layout.excerpted |= {
        m.key: ceiling // 4 for m in messages if m.tokens > ceiling // 4 and m.key not in current
    }
    each = costs()
    left, steps = sum(each), [message.step for message in messages]
    if left > room * 3 // 4 or len(messages) > MAX_MESSAGES:
        for position, message in enumerate(messages):
            if message.key >= layout.first and is_boundary(steps, position):
                layout.first = message.key
                if left <= room // 2 and len(messages) - position <= MAX_MESSAGES // 2:
                    break
            left -= each[position]
    return before != (layout.first, layout.excerpted)

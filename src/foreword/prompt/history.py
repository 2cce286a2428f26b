"""Which turns a prompt has verbatim: when to adopt a summary, and how the ceiling is kept."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile
from typing import NamedTuple

import orjson

from foreword.prompt.draft import Draft
from foreword.prompt.frames import SUMMARY, frame_tokens
from foreword.prompt.layout import Layout
from foreword.prompt.loader import MAX_MESSAGES, Loader
from foreword.prompt.stored import StoredMessage
from foreword.providers import PROVIDERS
from foreword.store.keys import message_key, session_range
from foreword.store.lines import observation_of
from foreword.text.content import SERVER_CALLS, THINKING, blocks_of, is_boundary, is_paused, server_call_of


class Summary(NamedTuple):
    """The session's newest summary, as far as it fits."""

    lines: list[int]
    first: int  # the key of the first turn that it does not cover


class Cut(NamedTuple):
    first: int
    excerpted: dict[int, int]


def load_history(draft: Draft) -> None:
    layout, loader = draft.layout, draft.loader
    start, end = session_range(draft.session.id)
    draft.messages = loader.messages(max(layout.first, start), end)
    if layout.first > start and all(message.step != "request" for message in draft.messages):
        draft.messages[:0] = loader.messages(start, layout.first, latest_request=True)
    elif layout.anchor:
        draft.messages[:0] = loader.messages(layout.anchor, layout.anchor)
    _drop_earlier_turns(draft)


def settle_summary(draft: Draft, idle: timedelta) -> None:
    """`idle` is the time since the last prompt."""
    layout, session = draft.layout, draft.session
    lines = summary_within(orjson.loads(session.summary), draft.loader)
    newest = Summary(lines, message_key(session.id, session.summary_end))
    rewound = was_rewound(draft, newest)
    adopt = rewound or is_summary_stale(layout.summary, newest.lines, draft.loader)
    if not adopt and session.summary_end > layout.summary_end:
        adopt, layout.waste = weigh_summary(draft, newest, idle)
    if adopt:
        layout.summary, layout.summary_end, layout.waste = newest.lines, session.summary_end, 0
        first = server_call_starts(draft.messages).get(newest.first, newest.first)
        layout.first, layout.anchor = newest.first if rewound else max(first, layout.first), None
        draft.rebuild("summary")
        if rewound:
            load_history(draft)
        else:
            _drop_earlier_turns(draft)


def settle_ceiling(draft: Draft) -> None:
    layout = draft.layout
    if cut := cut_to_ceiling(layout, draft.loader, draft.messages):
        layout.first, layout.excerpted, layout.anchor = cut.first, cut.excerpted, None
        draft.rebuild("ceiling")
        _drop_earlier_turns(draft)


def _drop_earlier_turns(draft: Draft) -> None:
    """Those before `first`, but for the request that a tool loop is still serving."""
    layout = draft.layout
    requests = [message.key for message in draft.messages if message.step == "request"]
    if requests and requests[-1] < layout.first:
        layout.anchor = requests[-1]
    draft.messages = [m for m in draft.messages if m.key >= layout.first or m.key == layout.anchor]
    keys = {message.key for message in draft.messages}
    layout.anchor = layout.anchor if layout.anchor in keys else None
    layout.recalled = {key: ids for key, ids in layout.recalled.items() if key in keys}
    earlier = keys - current_turn(draft.messages)  # a rewind can make an excerpted turn the current one
    layout.excerpted = {key: tokens for key, tokens in layout.excerpted.items() if key in earlier}
    layout.thinking = [key for key in layout.thinking if key in keys]
    layout.detached = [key for key in layout.detached if key in keys]
    layout.asked_after = [key for key in layout.asked_after if key in keys]


def summary_within(ids: Sequence[int], loader: Loader) -> list[int]:
    """Those of the summary's remaining lines that fit in a third of the ceiling, the weightiest first."""
    room = loader.user.policy.history_tokens // 3 - frame_tokens(SUMMARY)
    remaining = [id for id in ids if id in loader.lines]
    if sum(map(loader.tokens, remaining)) <= room:
        return remaining
    kept = set()
    for id in sorted(remaining, key=lambda id: observation_of(loader.lines[id]).weight)[::-1]:
        if loader.tokens(id) <= room:
            kept.add(id)
            room -= loader.tokens(id)
    return [id for id in remaining if id in kept]


def was_rewound(draft: Draft, newest: Summary) -> bool:
    """Whether turns that had left the prompt must come back, as what followed them was taken back."""
    layout = draft.layout
    all_new = all(m.key > layout.last for m in draft.messages if m.key != layout.anchor)
    return draft.session.summary_end < layout.summary_end or (layout.first > newest.first and all_new)


def is_summary_stale(shown: list[int], newest: list[int], loader: Loader) -> bool:
    """Whether a line in the prompt is gone, no longer fits, or has become outdated or current again."""
    if not all(map(loader.is_current, shown)) or shown != summary_within(shown, loader):
        return True
    if shown == newest:
        return False

    def labels(ids: Sequence[int]) -> dict[object, str]:
        observations = (observation_of(loader.lines[id]) for id in ids)
        return {(each.cites, each.text): each.role for each in observations}

    now = labels(newest)
    return any(now.get(observed, label) != label for observed, label in labels(shown).items())


def weigh_summary(draft: Draft, newest: Summary, idle: timedelta) -> tuple[bool, float]:
    """Whether to adopt a newer summary, and the tokens that waiting has wasted so far.

    It is free when the cache is lost anyway. Otherwise it waits until reading the covered turns from the
    cache has cost as much as writing the cache anew would. A rebuild drops the model's thinking, so a
    tool loop that has any goes on until the user's next turn.
    """
    layout, messages, cache = draft.layout, draft.messages, PROVIDERS[draft.layout.format].cache
    last = messages[-1] if messages and messages[-1].key != layout.anchor else None
    step = last.step if last and draft.is_new_turn else None
    may_adopt = step == "request" or (step == "result" and not _is_thinking(messages))
    if not draft.previous or draft.rebuilt or (may_adopt and idle > cache.life):
        return True, 0
    waste = layout.waste
    if step in ("request", "result"):
        saved, rewritten = _effect_of_adopting(draft, newest)
        waste += cache.read * max(saved, 0)
        if may_adopt and waste >= (cache.write - cache.read) * rewritten:
            return True, 0
    return cut_to_ceiling(layout, draft.loader, messages) is not None, waste


def _is_thinking(messages: Sequence[StoredMessage]) -> bool:
    """Whether the model has thought, or has a server's tool at work, since the user's last turn."""
    loop = takewhile(lambda message: message.step != "request", reversed(messages))
    return any(block["type"] in (*THINKING, *SERVER_CALLS) for m in loop for block in blocks_of(m.content))


def _effect_of_adopting(draft: Draft, newest: Summary) -> tuple[int, int]:
    """The tokens that each later prompt would save, and those that the cache would have to take again."""
    layout, loader = draft.layout, draft.loader
    covered = kept = 0
    for message in draft.messages:
        if message.key <= layout.last:
            carried = sum(map(loader.tokens, layout.recalled.get(message.key, ())))
            tokens = message.cost(layout.excerpted.get(message.key)) + carried
            if message.key < newest.first:
                covered += tokens
            else:
                kept += tokens
    old, new = (loader.block_tokens(SUMMARY, ids) for ids in (layout.summary, newest.lines))
    return covered + old - new, new + kept


def server_call_starts(messages: Sequence[StoredMessage]) -> dict[int, int]:
    """For each message that comes while a server's tool is at work, the key of the reply that called it."""
    called: dict[str, int] = {}
    starts: dict[int, int] = {}
    for position, message in enumerate(messages):
        for block in () if isinstance(message.content, str) else message.content:
            if block["type"] in SERVER_CALLS:
                called[str(block.get("id"))] = position
            elif (call := called.get(server_call_of(block) or "")) is not None:
                start = starts.get(messages[call].key, messages[call].key)
                starts |= dict.fromkeys((later.key for later in messages[call + 1 : position + 1]), start)
    return starts


def current_turn(messages: Sequence[StoredMessage]) -> set[int]:
    """What is never cut: the user's latest request, all since the latest reply, and a paused reply."""
    current = {m.key for m in messages[-1:] if m.step == "reply" and is_paused(blocks_of(m.content))}
    for message in reversed(messages):
        if message.step == "result" or (message.step == "request" and not current):
            current.add(message.key)
        else:
            break
    request = next((message.key for message in reversed(messages) if message.step == "request"), None)
    return current if request is None else current | {request}


def cut_to_ceiling(layout: Layout, loader: Loader, messages: Sequence[StoredMessage]) -> Cut | None:
    """Old results give way to lines; then oversized turns are excerpted; then the oldest turns go.

    It cuts down to half, so that it is seldom needed.
    """
    current, ceiling = current_turn(messages), loader.user.policy.history_tokens
    room = ceiling - loader.block_tokens(SUMMARY, layout.summary)

    def costs(excerpted: dict[int, int]) -> list[int]:
        return [0 if m.key in current else m.cost(excerpted.get(m.key)) for m in messages]

    if sum(costs(layout.excerpted)) <= room and len(messages) <= MAX_MESSAGES:
        return None
    first, excerpted = layout.first, dict(layout.excerpted)
    earlier, left = [m for m in messages if m.key not in current], sum(costs(excerpted))
    for message in earlier:
        if message.step == "result" and left > room // 2:
            saved = message.cost(excerpted.get(message.key)) - message.cost(0)
            if saved > 0:
                excerpted[message.key], left = 0, left - saved
    if left > room * 3 // 4:
        excerpted |= {m.key: ceiling // 4 for m in earlier if m.step != "result" and m.tokens > ceiling // 4}
    each = costs(excerpted)
    left, steps = sum(each), [message.step for message in messages]
    if left > room * 3 // 4 or len(messages) > MAX_MESSAGES:
        inside_call = server_call_starts(messages)
        for position, message in enumerate(messages):
            if message.key >= first and message.key not in inside_call and is_boundary(steps, position):
                first = message.key
                if left <= room // 2 and len(messages) - position <= MAX_MESSAGES // 2:
                    break
            left -= each[position]
    return None if (first, excerpted) == (layout.first, layout.excerpted) else Cut(first, excerpted)

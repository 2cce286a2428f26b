"""Results that the model has yet to see. They are cut only if it can read the rest, or cannot take them."""

from collections.abc import Mapping

from foreword.prompt.draft import Draft
from foreword.prompt.frames import SUMMARY
from foreword.prompt.history import current_turn
from foreword.prompt.results import fair_limits
from foreword.providers import PROVIDERS

LEAST_TOKENS = 4_000  # however low the ceiling, a page that the model asked for is shown whole
REPLY_SHARE = 0.1  # of the window


def settle_fresh_results(draft: Draft) -> None:
    layout, previous, current = draft.layout, draft.previous, current_turn(draft.messages)
    fresh = {m.key: m.tokens for m in draft.messages if m.key in current and m.step == "result"}
    if not fresh:
        return
    limits = fair_limits(fresh, _room(draft, fresh))
    if previous and any(previous.excerpted.get(k) != limits.get(k) for k in fresh if k <= previous.last):
        draft.rebuild("ceiling")
    layout.excerpted |= limits


def _room(draft: Draft, fresh: Mapping[int, int]) -> int:
    layout, loader, policy = draft.layout, draft.loader, draft.loader.user.policy
    # A ceiling above the usual window says that the model's is larger.
    window = policy.window_tokens or max(
        PROVIDERS[layout.format].window(layout.model or ""), 2 * policy.history_tokens
    )
    taken = sum(loader.tokens(id) for id in (layout.tools, layout.system, layout.skills) if id is not None)
    taken += layout.budget + loader.block_tokens(SUMMARY, layout.summary)
    taken += sum(m.cost(layout.excerpted.get(m.key)) for m in draft.messages) - sum(fresh.values())
    room = int(window * (1 - REPLY_SHARE)) - taken
    return max(min(room, policy.history_tokens) if layout.result_tool else room, LEAST_TOKENS)

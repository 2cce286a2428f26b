"""The pinned block: all that the user has told, or as much as fits, in order of how much it matters."""

from collections.abc import Container
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from foreword.contracts.replies import Profile
from foreword.engine import Engine
from foreword.ingest.remasking import find_masked
from foreword.prompt.draft import Draft
from foreword.prompt.entries import Block, repeats
from foreword.prompt.frames import PINNED, SHARED, frame_tokens, framed, line_tokens
from foreword.prompt.loader import Loader
from foreword.recall.latest import Links
from foreword.recall.rules import Rules
from foreword.store.keys import session_range
from foreword.store.lines import Line
from foreword.store.memories import present
from foreword.store.pins import Pin
from foreword.store.policy import Choices
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch
from foreword.store.tables import memories
from foreword.store.users import Access, User
from foreword.store.views import View, in_view
from foreword.text.tokens import estimate_tokens

LEAST_TOKENS = 20  # of an entry, which bounds how many are read
MISSES = 20  # entries that do not fit, after which the block counts as full

_PINNABLE = (
    select(memories)
    .where(memories.c.owner == bindparam("owner"), memories.c.pin.is_not(None))
    .order_by(memories.c.pin.desc(), memories.c.at.desc(), memories.c.key.desc())
    .limit(bindparam("limit"))
)


@dataclass(frozen=True)
class Pinned:
    shown: list[tuple[MemoryRow, Line]]
    left_out: list[MemoryRow]
    overflow: bool


def settle_view(draft: Draft, view: View) -> None:
    """With other scopes, all the memory in the prompt is chosen again."""
    if view != draft.layout.view:
        draft.layout.scopes, draft.layout.recalled = view.scopes or (), {}
        draft.rebuild("scopes")


def settle_pinned(draft: Draft, budget: int) -> None:
    """The block is chosen for a session's first prompt, and kept for as long as it can be."""
    layout, loader = draft.layout, draft.loader
    reason = reason_to_repin(draft, budget)
    layout.budget = budget
    if draft.previous and not reason:
        return
    allowance = pinned_allowance(loader.user.policy, budget)
    layout.collections = [collection.id for collection in loader.collections]
    layout.shared = [loader.add(line) for line in _choose_shared(loader, allowance // 2)]
    allowance -= loader.block_tokens(SHARED, layout.shared)
    verbatim = range(layout.first, session_range(draft.session.id)[1])
    pinned = choose_pinned(
        loader.connection, loader.user, allowance, Rules(loader.horizon, view=layout.view), verbatim
    )
    layout.pinned = [loader.add(line) for _, line in pinned.shown]
    layout.pinned_overflow = pinned.overflow
    draft.unpinned = [row.key for row in pinned.left_out]
    if reason:
        draft.rebuild(reason)
    if reason in ("budget", "collections"):
        layout.recalled = {}


def _choose_shared(loader: Loader, allowance: int) -> list[Line]:
    """Nothing of the user's has a say, so that all users' prompts begin alike. Collections share the room."""
    room, lines = allowance - frame_tokens(SHARED), list[Line]()
    for number, collection in enumerate(loader.collections):
        share = max(room, 0) // (len(loader.collections) - number) + frame_tokens(PINNED)
        shown = choose_pinned(loader.connection, collection, share, Rules(loader.horizon)).shown
        lines += [line for _, line in shown]
        room -= sum(line_tokens(line.text) for _, line in shown)
    return lines


def reason_to_repin(draft: Draft, budget: int) -> str | None:
    """A new budget waits for the next session if a new turn can go on within it."""
    layout = draft.layout
    if layout.collections != [collection.id for collection in draft.loader.collections]:
        return "collections"
    if budget != layout.budget and (not draft.is_new_turn or sum(draft.memory_tokens()) > budget):
        return "budget"
    if "scopes" in draft.rebuilt:
        return "scopes"
    if "upgrade" in draft.rebuilt:  # the block was sized for another renderer's frame and arithmetic
        return "upgrade"
    return None if all(map(draft.loader.is_current, layout.shared + layout.pinned)) else "pinned"


def pinned_allowance(policy: Choices, budget: int) -> int:
    """A smaller budget shrinks the pinned block in proportion, which leaves room for recall."""
    return min(policy.pinned_tokens, budget, budget * policy.pinned_tokens // max(policy.budget_tokens, 1))


def choose_pinned(
    connection: Connection, user: User, allowance: int, rules: Rules, verbatim: Container[int] = ()
) -> Pinned:
    """What the session's own turns already say is not said again."""
    limit = allowance // LEAST_TOKENS + MISSES
    read = fetch(connection, MemoryRow, in_view(_PINNABLE, rules.view), {"owner": user.id, "limit": limit})
    rows = list(filter(rules.allowed, read))
    links = Links(connection, rows, rules.allowed)

    def is_verbatim(row: MemoryRow) -> bool:
        return row.key in verbatim and row.role != "app"

    block, newest = Block(links, allowance - frame_tokens(PINNED), is_verbatim), repeats(rows)
    missed: list[MemoryRow] = []
    # Of equal rank, what the application chose to write goes before what a head picked out of the talk.
    for row in sorted(rows, key=lambda row: (_is_overtaken(links, row), -(row.pin or 0), row.role != "app")):
        if newest.get(row.key, row).key != row.key:
            continue
        if (
            len(missed) >= MISSES
            or block.admit(row, "repeated" if row.key in newest else None)[0] == "over_budget"
        ):
            missed.append(row)
    shown = block.entries()
    keys = {row.key for row, _ in shown}
    left_out = [row for row in missed if row.key not in keys]
    return Pinned(shown, left_out, len(read) == limit or any((row.pin or 0) > Pin.SPARE for row in left_out))


def _is_overtaken(links: Links, row: MemoryRow) -> bool:
    """When room is short, a latest word that plainly reports a change stands in for it. Never for safety."""
    return row.category != "safety" and links.is_overtaken(row.key)


def profile(engine: Engine, access: Access, user_id: str, scope: str | None = None) -> Profile:
    view = View.of(access.own_scope(scope))
    pinned = Pinned([], [], False)
    with engine.db.read() as connection:
        if user := find_masked(engine, connection, access, user_id):
            allowance = pinned_allowance(user.policy, user.policy.budget_tokens)
            rules = Rules(Horizon.at(engine.clock(), user.retention), view=view)
            pinned = choose_pinned(connection, user, allowance, rules)
    rows = [row for row, _ in pinned.shown]
    text = framed(PINNED, [line.text for _, line in pinned.shown]) if rows else ""
    scoped_last = sorted((*rows, *pinned.left_out), key=lambda row: row.scope is not None)
    return {
        "user_id": user_id,
        "slots": {row.slot: row.text for row in scoped_last if row.slot},
        "pinned": [present(row) for row in rows],
        "did_not_fit": [present(row) for row in pinned.left_out],
        "tokens": estimate_tokens(text),
        "text": text,
    }

"""The pinned block: slots, standing entries, what proved useful, and the last session in brief."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from foreword.contracts.replies import Profile
from foreword.engine import Engine
from foreword.ingest.remasking import find_masked
from foreword.prompt.draft import Draft
from foreword.prompt.frames import PINNED, frame_tokens, framed, line_tokens
from foreword.store.keys import HAS_FACT_PART, message_of, session_range
from foreword.store.lines import Line, memory_line
from foreword.store.memories import CONSOLIDATED_PIN, present
from foreword.store.policy import Choices
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch
from foreword.store.tables import memories, sessions
from foreword.store.users import Access, User
from foreword.text.secrets import has_secret
from foreword.text.tokens import estimate_tokens

CONSIDERED = 300
DIGEST_FACTS = 4
DIGEST_TOKENS = 200
DIGEST_TURNS = 200

_PINNABLE = (
    select(memories)
    .where(memories.c.owner == bindparam("owner"), memories.c.pin.is_not(None))
    .order_by(memories.c.pin.desc(), memories.c.at.desc(), memories.c.key.desc())
    .limit(CONSIDERED)
)
_LAST_SESSION = (
    select(sessions.c.id, sessions.c.next_turn)
    .where(
        sessions.c.owner == bindparam("owner"),
        sessions.c.id != bindparam("session"),
        sessions.c.next_turn > 0,
    )
    .order_by(sessions.c.last_at.desc(), sessions.c.id.desc())
    .limit(1)
)
_LAST_FACTS = (
    select(memories)
    .where(memories.c.key.between(bindparam("first"), bindparam("last")), HAS_FACT_PART)
    .where(memories.c.status == "current", memories.c.pin.is_(None))
    .order_by(memories.c.key.desc())
    .limit(DIGEST_FACTS)
)


@dataclass(frozen=True)
class Pinned:
    shown: list[tuple[MemoryRow, Line]]
    left_out: list[MemoryRow]
    overflow: bool


def settle_pinned(draft: Draft, budget: int) -> None:
    """The block is chosen for a session's first prompt, and kept for as long as it can be."""
    layout, loader = draft.layout, draft.loader
    reason = reason_to_repin(draft, budget)
    layout.budget = budget
    if draft.previous and not reason:
        return
    allowance = pinned_allowance(loader.user.policy, budget)
    pinned = choose_pinned(loader.connection, loader.user, draft.session.id, allowance, loader.now)
    layout.pinned = [loader.add(line) for _, line in pinned.shown]
    layout.pinned_overflow = pinned.overflow
    draft.unpinned = [row.key for row in pinned.left_out]
    if reason:
        draft.rebuild(reason)
    if reason == "budget":
        layout.recalled = {}


def reason_to_repin(draft: Draft, budget: int) -> str | None:
    """A new budget waits for the next session if a new turn can go on within it."""
    layout = draft.layout
    if budget != layout.budget and (not draft.is_new_turn or sum(draft.memory_tokens()) > budget):
        return "budget"
    if "upgrade" in draft.rebuilt:  # the block was sized for another renderer's frame and arithmetic
        return "upgrade"
    return None if all(map(draft.loader.is_current, layout.pinned)) else "pinned"


def pinned_allowance(policy: Choices, budget: int) -> int:
    """A smaller budget shrinks the pinned block in proportion, which leaves room for recall."""
    return min(policy.pinned_tokens, budget, budget * policy.pinned_tokens // max(policy.budget_tokens, 1))


def choose_pinned(connection: Connection, user: User, session: int, allowance: int, now: datetime) -> Pinned:
    horizon = Horizon.at(now, user.retention)
    rows = fetch(connection, MemoryRow, _PINNABLE, {"owner": user.id})
    candidates = [(row, memory_line(row)) for row in rows if not horizon.has_passed(row)]
    candidates += _last_session(connection, user, session, horizon)
    passages = defaultdict(list)  # a fact and its passage are promoted together, and one of them will do
    for row, _ in candidates:
        if row.form == "passage":
            passages[message_of(row.key)].append(row.text)
    room = allowance - frame_tokens(PINNED)
    shown, left_out, said = [], [], set()
    for row, line in candidates:
        is_lifted = row.form == "fact" and any(row.text in text for text in passages[message_of(row.key)])
        if (wording := (row.text, row.speaker, row.slot)) in said or is_lifted:
            continue
        said.add(wording)
        if (cost := line_tokens(line.text)) <= room:
            room -= cost
            shown.append((row, line))
        else:
            left_out.append(row)
    overflow = len(rows) == CONSIDERED or any((row.pin or 0) > CONSOLIDATED_PIN for row in left_out)
    return Pinned(shown, left_out, overflow)


def _last_session(
    connection: Connection, user: User, session: int, horizon: Horizon
) -> Sequence[tuple[MemoryRow, Line]]:
    """The last things that the user stated in their last session."""
    if (last := connection.execute(_LAST_SESSION, {"owner": user.id, "session": session}).first()) is None:
        return []
    start, end = session_range(last.id, max(last.next_turn - DIGEST_TURNS, 0))
    digest, room = [], DIGEST_TOKENS
    for row in fetch(connection, MemoryRow, _LAST_FACTS, {"first": start, "last": end}):
        line = memory_line(row, "last session")
        if not horizon.has_passed(row) and not has_secret(row.text) and line_tokens(line.text) <= room:
            room -= line_tokens(line.text)
            digest.append((row, line))
    return digest


def profile(engine: Engine, access: Access, user_id: str) -> Profile:
    pinned = Pinned([], [], False)
    with engine.db.read() as connection:
        if user := find_masked(engine, connection, access, user_id):
            allowance = pinned_allowance(user.policy, user.policy.budget_tokens)
            pinned = choose_pinned(connection, user, 0, allowance, engine.clock())
    rows = [row for row, _ in pinned.shown]
    text = framed(PINNED, [line.text for _, line in pinned.shown]) if rows else ""
    return {
        "user_id": user_id,
        "slots": {row.slot: row.text for row in (*rows, *pinned.left_out) if row.slot},
        "pinned": [present(row) for row in rows],
        "did_not_fit": [present(row) for row in pinned.left_out],
        "tokens": estimate_tokens(text),
        "text": text,
    }

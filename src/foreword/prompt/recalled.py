"""What a user's turn carries: the relevant memories that the prompt does not already hold."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from foreword.contracts.receipts import Candidate, Decision
from foreword.prompt.draft import Draft
from foreword.prompt.frames import RECALLED, frame_tokens, line_tokens
from foreword.prompt.layout import Layout
from foreword.prompt.loader import Loader
from foreword.prompt.stored import StoredMessage
from foreword.recall.ranker import RELEVANT
from foreword.recall.recheck import Found
from foreword.recall.search import Ask, Recalled
from foreword.store.keys import message_of, public_id, session_of, session_range
from foreword.store.lines import Line, escape, memory_line
from foreword.store.sql import among
from foreword.store.tables import memories
from foreword.text.content import said

CANDIDATES = 30
STANDING_CANDIDATES = 24
EARLIER_TURNS = 3
MAX_SKIPPED = 60
THRESHOLDS = {"consolidated": 0.75 * RELEVANT, "recent": RELEVANT, "archived": 1.25 * RELEVANT}
NEAR_MISS = 0.25 * RELEVANT  # receipts list candidates down to here
DISTINCTIVE_CHARS = 24
SHORT_CHARS = 200
MAX_LENGTH_FACTOR = 4


@dataclass(frozen=True)
class _Verbatim:
    span: range
    anchor: int | None
    differing: set[int]  # turns that the prompt does not show as their memories have them

    def __contains__(self, key: object) -> bool:
        assert isinstance(key, int)
        turn = message_of(key)
        return (turn == self.anchor or key in self.span) and turn not in self.differing


def settle_recalled(draft: Draft) -> None:
    """Earlier turns keep what they carry while it is current and within budget. The latest gets its own."""
    layout, previous = draft.layout, draft.previous
    current = {key: list(filter(draft.loader.is_current, ids)) for key, ids in layout.recalled.items()}
    if current != layout.recalled:
        draft.rebuild("recalled")
        layout.recalled = {key: ids for key, ids in current.items() if ids}
    if sum(draft.memory_tokens()) > layout.budget:
        draft.rebuild("budget")
        layout.recalled = {}
    turn = next((message for message in reversed(draft.messages) if message.step == "request"), None)
    is_unsent = turn is not None and (previous is None or turn.key > previous.last)
    missed, layout.unsearched = layout.unsearched, None
    if turn and (is_unsent or draft.rebuilt or turn.key == missed):
        carried = layout.recalled.pop(turn.key, None)
        if said(turn.content).strip():
            _recall_for(draft, turn)
        if not is_unsent and not draft.rebuilt and layout.recalled.get(turn.key) != carried:
            draft.rebuild("recalled")


def _recall_for(draft: Draft, turn: StoredMessage) -> None:
    layout, loader = draft.layout, draft.loader
    draft.recalled = draft.search(ask_for(layout, loader, draft.messages, turn))
    if draft.recalled.degraded:
        layout.unsearched = turn.key
    pinned, earlier = draft.memory_tokens()
    allowance = min(loader.user.policy.recall_tokens, layout.budget - pinned)
    lines, draft.candidates = choose_recalled(layout, loader, draft.recalled, allowance)
    cost = frame_tokens(RECALLED) + sum(c["tokens"] for c in draft.candidates if c["decision"] == "shown")
    if lines and pinned + earlier + cost > layout.budget:
        draft.rebuild("budget")
        layout.recalled = {}
        lines, draft.candidates = choose_recalled(layout, loader, draft.recalled, allowance)
    if lines:
        layout.recalled[turn.key] = [loader.add(line) for line in lines]


def unchanged_since(connection: Connection, recalled: Recalled) -> Recalled:
    """An earlier search's results, without any memory that has since been changed or removed."""
    keys = [found.memory.key for found in (*recalled.found, *recalled.standing)]
    statement = select(memories.c.key, memories.c.version).where(among(memories.c.key, keys))
    versions: dict[int, int] = dict(connection.execute(statement).all())

    def unchanged(results: Sequence[Found]) -> list[Found]:
        return [found for found in results if versions.get(found.memory.key) == found.memory.version]

    return replace(recalled, found=unchanged(recalled.found), standing=unchanged(recalled.standing))


def ask_for(layout: Layout, loader: Loader, messages: Sequence[StoredMessage], turn: StoredMessage) -> Ask:
    session = session_of(turn.key)
    span = range(layout.first, session_range(session)[1])
    differing = {*layout.excerpted, *(message.key for message in messages if message.corrected)}
    skip: Container[int] = _Verbatim(span, layout.anchor, differing) if differing or layout.anchor else span
    earlier = [
        said(message.content) for message in messages if message.key < turn.key and message.step != "result"
    ]
    return Ask(
        said(turn.content),
        loader.now,
        CANDIDATES,
        NEAR_MISS,
        earlier=[text for text in earlier if text][-EARLIER_TURNS:],
        skip=skip,
        skipped=min(sum(1 + message.tokens // 250 for message in messages), MAX_SKIPPED),
        standing=STANDING_CANDIDATES + len(layout.pinned) // 4 if layout.pinned_overflow else 0,
        session=session,
    )


def _earns_its_tokens(found: Found) -> bool:
    """A long entry needs a higher score, since every later turn pays to read it."""
    length = min(max(len(found.memory.text) / SHORT_CHARS, 1), MAX_LENGTH_FACTOR)
    return found.score >= THRESHOLDS[found.memory.tier] * length


def choose_recalled(
    layout: Layout, loader: Loader, recalled: Recalled, allowance: int
) -> tuple[list[Line], list[Candidate]]:
    """The lines to add, newest first, and the reason for each candidate's fate."""
    present = [loader.lines[id] for id in (*layout.memory_lines(), *layout.summary)]
    keys, prompt = {line.memory for line in present}, "\n".join(line.text for line in present)
    room = allowance - frame_tokens(RECALLED)
    relevant = [found for found in recalled.found if _earns_its_tokens(found)]
    rest = [found for found in recalled.found if not _earns_its_tokens(found)]
    chosen, candidates = [], dict[int, Candidate]()
    for via, group in (("ranker", relevant), ("standing", recalled.standing), ("ranker", rest)):
        for found in group:
            memory = found.memory
            if memory.key in candidates:
                continue
            line, words = memory_line(memory), escape(memory.text)
            cost = line_tokens(line.text)
            decision: Decision = "shown"
            if group is rest:
                decision = "not_relevant"
            elif memory.key in keys or (
                len(words) >= DISTINCTIVE_CHARS and not memory.slot and words in prompt
            ):
                decision = "already_shown"
            elif cost > room:
                decision = "over_budget"
            else:
                room -= cost
                chosen.append((memory.at, memory.key, line))
            candidates[memory.key] = {
                "memory_id": public_id(memory.key),
                "score": round(found.score, 4),
                "tier": memory.tier,
                "tokens": cost,
                "via": "standing" if via == "standing" else "ranker",
                "decision": decision,
            }
    return [line for *_, line in sorted(chosen, reverse=True)], list(candidates.values())

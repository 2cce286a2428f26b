"""Choosing what a user's turn carries: the relevant memories that the prompt does not already hold."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from foreword.contracts.receipts import Candidate, Decision
from foreword.prompt.layout import Layout
from foreword.prompt.material import Material, Message
from foreword.prompt.render import RECALLED, frame_tokens, line_tokens
from foreword.recall.ranker import RELEVANT
from foreword.recall.recheck import Found
from foreword.recall.search import Ask, Recalled
from foreword.store.keys import SESSION_SHIFT, message_of, public_id, session_range
from foreword.store.lines import Line, escape, memory_line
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


def ask_for(layout: Layout, material: Material, messages: Sequence[Message], turn: Message) -> Ask:
    session = turn.key >> SESSION_SHIFT
    span = range(layout.first, session_range(session)[1])
    differing = {*layout.excerpted, *(message.key for message in messages if message.corrected)}
    skip: Container[int] = _Verbatim(span, layout.anchor, differing) if differing or layout.anchor else span
    earlier = [
        said(message.content) for message in messages if message.key < turn.key and message.step != "result"
    ]
    return Ask(
        said(turn.content),
        material.now,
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
    layout: Layout, material: Material, recalled: Recalled, allowance: int
) -> tuple[list[Line], list[Candidate]]:
    """The lines to add, newest first, and the reason for each candidate's fate."""
    present = [material.lines[id] for id in (*layout.memory_lines(), *layout.summary)]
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

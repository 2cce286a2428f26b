"""What a user's turn carries: the relevant memories that the prompt does not already hold."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection, bindparam, or_, select

from foreword.contracts.receipts import Candidate, Decision, Via
from foreword.language.statements import may_tell
from foreword.prompt.draft import Draft
from foreword.prompt.entries import Block, repeats
from foreword.prompt.frames import MORE, RECALLED, frame_tokens, line_tokens
from foreword.prompt.layout import Layout
from foreword.prompt.loader import Loader
from foreword.prompt.stored import StoredMessage
from foreword.recall.ask import Ask, Recalled
from foreword.recall.latest import Links
from foreword.recall.ranker import RELEVANT
from foreword.recall.recheck import Found
from foreword.recall.rules import Rules
from foreword.store.keys import message_of, public_id, session_of, session_range
from foreword.store.lines import Line, note_line, observation_of, one_line
from foreword.store.links import SAYS
from foreword.store.rows import MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import links, memories, messages
from foreword.text.content import said
from foreword.text.dates import on_clock

CANDIDATES = 30
STANDING_CANDIDATES = 24
EARLIER_TURNS = 3
MAX_SKIPPED = 60

THRESHOLDS = {"consolidated": 0.75 * RELEVANT, "recent": RELEVANT, "archived": 1.25 * RELEVANT}
NEAR_MISS = 0.25 * RELEVANT  # receipts list candidates down to here
DISTINCTIVE_CHARS = 24
SHORT_CHARS = 200
MAX_LENGTH_FACTOR = 4
BEFORE_WANTED = 4  # the best matches go ahead of what is gathered for the kind of question

# A question that has its prompt almost to itself can afford long shots.
ROOMY_TOKENS = 600  # of history and earlier recall, at most
ROOMY_CANDIDATES = 90
ROOMY_SHARE = 0.015  # of the usual threshold
ANSWERABLE = 0.3

_SHOWN = or_(among(links.c.memory, "shown"), links.c.memory.between(bindparam("first"), bindparam("last")))
_STATED = select(links.c.other).where(among(links.c.memory, "shown"), links.c.kind.in_(SAYS))
_UNSHOWN = ~among(links.c.other, "also_shown") & ~links.c.other.between(
    bindparam("verbatim"), bindparam("last")
)
_INCOMPLETE = select(memories).where(
    memories.c.key.in_(
        select(links.c.memory)
        .where(_SHOWN, links.c.kind.in_(("later", "refusal")), _UNSHOWN)
        .union(select(links.c.memory).where(links.c.memory.in_(_STATED), links.c.kind == "later", _UNSHOWN))
    )
)
_SAID_AT = select(messages.c.at, messages.c.utc_offset).where(messages.c.key == bindparam("key"))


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
    pinned, earlier = draft.memory_tokens()
    is_roomy = (
        earlier + sum(message.tokens for message in draft.messages) <= ROOMY_TOKENS and not layout.summary
    )
    ask = ask_for(layout, loader, draft.messages, turn, is_roomy)
    draft.recalled = draft.search(ask)
    if draft.recalled.degraded:
        layout.unsearched = turn.key
    allowance = min(loader.user.policy.recall_tokens, layout.budget - pinned)
    linked = Links(loader.connection, draft.recalled.rows(), Rules(loader.horizon, view=layout.view).allowed)
    choose = partial(choose_recalled, layout, loader, ask, draft.recalled, linked, allowance)
    lines, draft.candidates = choose()
    added = frame_tokens(RECALLED) + sum(line_tokens(line.text) for line in lines)
    if lines and pinned + earlier + added > layout.budget:
        draft.rebuild("budget")
        layout.recalled = {}
        lines, draft.candidates = choose()
    if lines:
        layout.recalled[turn.key] = [loader.add(line) for line in lines]


def unchanged_since(connection: Connection, recalled: Recalled) -> Recalled:
    """An earlier search's results, without any memory that has since been changed or removed."""
    keys = [row.key for row in recalled.rows()]
    statement = select(memories.c.key, memories.c.version).where(among(memories.c.key, keys))
    versions: dict[int, int] = dict(connection.execute(statement).all())

    def stands(row: MemoryRow) -> bool:
        return versions.get(row.key) == row.version

    def unchanged(results: Sequence[Found]) -> list[Found]:
        kept = (found for found in results if stands(found.memory))
        return [replace(found, folded=list(filter(stands, found.folded))) for found in kept]

    found, standing, wanted = map(unchanged, (recalled.found, recalled.standing, recalled.wanted))
    return replace(recalled, found=found, standing=standing, wanted=wanted)


def ask_for(
    layout: Layout, loader: Loader, history: Sequence[StoredMessage], turn: StoredMessage, is_roomy: bool
) -> Ask:
    session = session_of(turn.key)
    span = range(layout.first, session_range(session)[1])
    differing = {*layout.excerpted, *(message.key for message in history if message.corrected)}
    skip: Container[int] = _Verbatim(span, layout.anchor, differing) if differing or layout.anchor else span
    earlier = [
        said(message.content) for message in history if message.key < turn.key and message.step != "result"
    ]
    asked = loader.connection.execute(_SAID_AT, {"key": turn.key}).first()
    return Ask(
        said(turn.content),
        on_clock(*asked) if asked else loader.now,
        ROOMY_CANDIDATES if is_roomy else CANDIDATES,
        RELEVANT * ROOMY_SHARE if is_roomy else NEAR_MISS,
        earlier=[text for text in earlier if text][-EARLIER_TURNS:],
        skip=skip,
        skipped=min(sum(1 + message.tokens // 250 for message in history), MAX_SKIPPED),
        standing=STANDING_CANDIDATES + len(layout.pinned) // 4 if layout.pinned_overflow else 0,
        view=layout.view,
        session=session,
        collections=loader.collections,
        for_model=True,
    )


def threshold(memory: MemoryRow, share: float = 1) -> float:
    """A long entry needs a higher score, since every later turn pays to read it."""
    length = min(max(len(memory.text) / SHORT_CHARS, 1), MAX_LENGTH_FACTOR)
    return THRESHOLDS[memory.tier] * length * share


def choose_recalled(
    layout: Layout, loader: Loader, ask: Ask, recalled: Recalled, linked: Links, allowance: int
) -> tuple[list[Line], list[Candidate]]:
    """The lines to add, and the reason for each candidate's fate."""
    present = [loader.lines[id] for id in (*layout.memory_lines(), *layout.summary)]
    keys, prompt = {line.memory for line in present if line.memory}, "\n".join(line.text for line in present)

    def is_present(memory: MemoryRow) -> bool:
        is_distinctive = (
            len(memory.text) >= DISTINCTIVE_CHARS and not memory.slot and memory.category != "event"
        )
        return (
            memory.key in keys
            or memory.key in ask.skip
            or (is_distinctive and one_line(memory.text) in prompt)
        )

    share = ROOMY_SHARE if ask.limit == ROOMY_CANDIDATES and recalled.answerable >= ANSWERABLE else 1
    relevant = [found for found in recalled.found if found.score >= threshold(found.memory)]
    rest = [found for found in recalled.found if found.score < threshold(found.memory)]
    offers: list[tuple[Via, Found]] = [
        *(("ranker", found) for found in relevant[:BEFORE_WANTED]),
        *(("question", found) for found in recalled.wanted),
        *(("ranker", found) for found in relevant[BEFORE_WANTED:]),
        *(("standing", found) for found in recalled.standing),
        *(("ranker", found) for found in rest),
    ]
    linked.reach(incomplete := _incomplete(layout, loader, list(keys)))
    session = session_of(layout.first)
    heading = note_line(session, f"[Asked on {ask.at:%A %Y-%m-%d}.]")
    notes = line_tokens(heading.text) + line_tokens(MORE) if recalled.wanted else 0
    block = Block(linked, allowance - frame_tokens(RECALLED) - notes, is_present)
    for row in incomplete:
        block.complete(row)
    newest = {} if recalled.want == "tally" else repeats([found.memory for _, found in offers])
    candidates: dict[int, Candidate] = {}
    for via, found in offers:
        memory = linked.entry(found.memory)
        if memory.key in candidates:
            continue
        is_long_shot = share < 1 and not found.outdated and may_tell(memory.text)
        needed = threshold(memory, share if is_long_shot else 1) if via == "ranker" else 0
        decision: Decision = "not_relevant"
        cost = line_tokens(memory.text)
        if found.score >= needed and not (via != "ranker" and _gives_way(linked, memory, recalled)):
            shown = newest.get(found.memory.key, memory)
            decision, cost = block.admit(shown, "repeated" if found.memory.key in newest else None)
        elif is_present(memory):
            decision = "already_shown"
        candidates[memory.key] = {
            "memory_id": public_id(memory.key),
            "score": round(found.score, 4),
            "tier": memory.tier,
            "tokens": cost,
            "via": via,
            "decision": decision,
            "needed": round(needed, 4),
        }
    entries = block.entries()
    for memory, line in entries:
        if (candidate := candidates.get(memory.key)) and candidate["decision"] != "shown":
            candidate |= {"decision": "shown", "via": "link", "tokens": line_tokens(line.text)}
    lines = [line for _, line in entries]
    fates = Counter(c["decision"] for c in candidates.values() if c["via"] == "question")
    has_more = fates["over_budget"] or recalled.is_cut_short
    if (lines or recalled.is_cut_short) and recalled.wanted and recalled.want in ("tally", "agenda", "recap"):
        lines = [heading, *lines, *([note_line(session, MORE)] if has_more else [])]
    return lines, list(candidates.values())


def _gives_way(linked: Links, memory: MemoryRow, recalled: Recalled) -> bool:
    """What was not asked about by name is left to its latest word, unless it is a matter of safety."""
    return recalled.want != "recap" and memory.category != "safety" and linked.is_overtaken(memory.key)


def _incomplete(layout: Layout, loader: Loader, shown: list[int]) -> list[MemoryRow]:
    """What the prompt says, in memory or in its own turns, that has since got a later word or a refusal."""
    first, last = session_range(session_of(layout.first))
    wanted = {"shown": shown, "also_shown": shown, "first": first, "last": last, "verbatim": layout.first}
    rows = fetch(loader.connection, MemoryRow, _INCOMPLETE, wanted)
    told = {layout.anchor, *(key for id in layout.summary for key in observation_of(loader.lines[id]).cites)}
    told.update(map(message_of, shown))
    gone = {row.key for row in rows if first <= row.key < layout.first and message_of(row.key) not in told}
    return [row for row in rows if row.status != "withdrawn" and row.key not in gone]

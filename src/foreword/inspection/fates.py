"""Whether a prompt held a memory, and if not then why, as things stood when the prompt was made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select

from foreword.contracts.inspection import Absence, Fate, Place, Selected
from foreword.contracts.receipts import Candidate
from foreword.prompt.layout import VERSION, Layout
from foreword.prompt.loader import Loader
from foreword.store.keys import message_of, parse_id, public_id
from foreword.store.lines import one_line
from foreword.store.rows import EventRow, MemoryRow
from foreword.store.sql import among, fetch
from foreword.store.tables import events, memories, users
from foreword.store.users import Access

DISTINCTIVE_CHARS = 24  # shorter words may stand in another entry by chance
CHANGES = ("edited", "cut", "requoted", "masked", "replaced", "withdrawn", "restored")
STATUS_AFTER = {"replaced": "outdated", "withdrawn": "withdrawn", "restored": "current"}


@dataclass(frozen=True)
class Occasion:
    """One prompt, and the search that was made for the user's turn that it serves."""

    access: Access
    loader: Loader  # with the layout's lines
    layout: Layout
    turn: int | None
    at: datetime  # of that search
    candidates: list[Candidate] = field(default_factory=list)
    did_not_fit: Sequence[str] = ()
    searched: bool = False
    degraded: bool = False


def selected(occasion: Occasion) -> Selected:
    layout, loader = occasion.layout, occasion.loader
    lines = filter(None, map(loader.lines.get, layout.memory_lines()))
    named = select(users.c.collection).where(among(users.c.id, layout.collections))
    return {
        "fates": fates(occasion, [parse_id(candidate["memory_id"]) for candidate in occasion.candidates]),
        "lines": {line.text: public_id(line.memory) for line in lines if line.memory},
        "pinned_blocks": bool(layout.shared) + bool(layout.pinned) if layout.version == VERSION else 0,
        "collections": sorted(filter(occasion.access.may_read, loader.connection.scalars(named))),
    }


def fates(occasion: Occasion, keys: Sequence[int]) -> list[Fate]:
    connection = occasion.loader.connection
    live = select(memories).where(among(memories.c.key, keys), occasion.loader.horizon.live())
    rows = {row.key: row for row in fetch(connection, MemoryRow, live)}
    rows = {
        key: row
        for key, row in rows.items()
        if not row.collection or occasion.access.may_read(row.collection)
    }
    logged = defaultdict(list)
    history = select(events).where(among(events.c.memory, list(rows))).order_by(events.c.id)
    for event in fetch(connection, EventRow, history):
        logged[event.memory].append(event)
    candidates = {candidate["memory_id"]: candidate for candidate in occasion.candidates}
    places = _places(occasion)
    entries = "\n".join(occasion.loader.lines[id].text for id in _shown_lines(occasion))
    found: list[Fate] = []
    for key in keys:
        id, row = public_id(key), rows.get(key)
        later = [event for event in logged[key] if event.at > occasion.at]
        text = next((event.text for event in later if event.text), row and row.text)
        place, absence = places.get(key), None
        if row and text and not place:
            absence = _unavailable(occasion, row, logged[key])
            place = None if absence else _elsewhere(occasion, row, text, entries)
        if not (place or absence):
            absence = "candidate" if id in candidates else _passed_over(occasion, id)
        since = list(dict.fromkeys(event.action for event in later if event.action in CHANGES))
        found.append(
            Fate(
                memory_id=id,
                text=text,
                collection=row.collection if row else None,
                scope=row.scope if row else None,
                since=since,
                place=place,
                absence=absence,
                candidate=candidates.get(id),
            )
        )
    return found


def _shown_lines(occasion: Occasion) -> list[int]:
    layout = occasion.layout
    return [id for id in (*layout.memory_lines(), *layout.summary) if id in occasion.loader.lines]


def _places(occasion: Occasion) -> dict[int, Place]:
    layout, lines = occasion.layout, occasion.loader.lines
    blocks: list[tuple[Place, list[int]]] = [("pinned", layout.shared + layout.pinned)]
    blocks += [
        ("recalled" if key == occasion.turn else "earlier", ids) for key, ids in layout.recalled.items()
    ]
    return {key: place for place, ids in blocks for id in ids if id in lines and (key := lines[id].memory)}


def _elsewhere(occasion: Occasion, row: MemoryRow, text: str, entries: str) -> Place | None:
    layout, turn = occasion.layout, message_of(row.key)
    is_verbatim = turn == layout.anchor or layout.first <= turn <= layout.last
    if is_verbatim and turn not in layout.excerpted and (row.role != "app" or text != row.text):
        return "turn"
    words = one_line(text)
    is_whole_entry = f"> {words}\n" in f"{entries}\n"
    return "words" if is_whole_entry or (len(text) >= DISTINCTIVE_CHARS and words in entries) else None


def _unavailable(occasion: Occasion, row: MemoryRow, logged: Sequence[EventRow]) -> Absence | None:
    """What kept it from the prompt, whatever was asked."""
    at, layout = occasion.at, occasion.layout
    if next((event.at for event in logged if event.action == "created"), row.created_at) > at:
        return "not_yet"
    if not layout.view.shows(row.scope) or (row.collection and row.owner not in layout.collections):
        return "out_of_view"
    changes = [event for event in logged if event.action in STATUS_AFTER]
    status: str = row.status
    if any(event.at > at for event in changes):
        status = next((STATUS_AFTER[e.action] for e in reversed(changes) if e.at <= at), "current")
    if status == "withdrawn":
        return "withdrawn"
    return "outdated" if status == "outdated" and row.form != "passage" else None


def _passed_over(occasion: Occasion, id: str) -> Absence:
    if occasion.degraded:
        return "degraded"
    if id in occasion.did_not_fit:
        return "did_not_fit"
    return "ranked_low" if occasion.searched else "no_search"

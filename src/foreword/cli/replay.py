"""How `foreword demo` lives through a transcript on a simulated clock, and notes what happens."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

import orjson
from sqlalchemy import func, select

from foreword.consolidate.summary import load_summary
from foreword.contracts.replies import Context
from foreword.engine import Engine, wall_clock
from foreword.errors import Unavailable
from foreword.ingest.policies import NewRetention, set_retention
from foreword.jobs.status import status
from foreword.prompt.caller import ContextRequest
from foreword.prompt.context import assemble
from foreword.recall.latest import OVERTAKES
from foreword.store.keys import message_key, parse_id
from foreword.store.lines import Observation
from foreword.store.rows import EventRow, MemoryRow, SessionRow
from foreword.store.sql import fetch
from foreword.store.tables import events, links, memories, messages, sessions
from foreword.store.users import Access
from foreword.text.content import step_of
from foreword.transfer.files import Entry
from foreword.transfer.importing import Batch, import_records
from foreword.transfer.records import NewMessage
from foreword.transfer.sending import send
from foreword.workers.ticks import fire_due

ARCHIVED_DAYS = 45
UNDATED_GAP = timedelta(days=3)  # between sessions that have no times
SYSTEM = "You are a helpful assistant."
POLL_SECONDS = 0.005

Line = tuple[str, NewMessage]  # with its place in the file


class SimulatedClock:
    """Jumps forward when told to, and runs at the usual rate between, so that retries still fall due."""

    def __init__(self, start: datetime) -> None:
        self._ahead = start - wall_clock()

    def __call__(self) -> datetime:
        return wall_clock() + self._ahead

    def reach(self, moment: datetime) -> None:
        self._ahead = max(self._ahead, moment - wall_clock())


class Happening(NamedTuple):
    """An event, with its memory as it was created."""

    at: datetime
    memory: MemoryRow
    detail: dict[str, Any]
    by: MemoryRow | None


class Compression(NamedTuple):
    at: datetime
    session: str
    turns: int
    characters: int
    observations: list[Observation]


@dataclass
class Story:
    compressions: list[Compression] = field(default_factory=list)
    promotions: list[Happening] = field(default_factory=list)
    replacements: list[Happening] = field(default_factory=list)
    updates: list[tuple[MemoryRow, MemoryRow]] = field(default_factory=list)  # the surest first
    expiries: list[Happening] = field(default_factory=list)
    prompt: Context | None = None  # for the user's last request


class Replay:
    """The engine is new, runs on `clock`, and has workers."""

    def __init__(self, engine: Engine, clock: SimulatedClock, user_id: str) -> None:
        self.story = Story()
        self._engine, self._clock = engine, clock
        self._memories: dict[int, MemoryRow] = {}
        self._last_event = 0
        set_retention(engine, Access(), NewRetention(user_id=user_id, archived_days=ARCHIVED_DAYS))

    def session(self, lines: Sequence[Line]) -> datetime:
        """Let the nights before these turns pass, then take them. Gives when they began."""
        first = lines[0][1]
        self._clock.reach(first.at or self._clock() + UNDATED_GAP)
        began = self._clock()
        self._engine.uses.flush()
        fire_due(self._engine)
        self._settle()
        for asks, run in groupby(lines, lambda line: step_of(line[1].role, line[1].content) == "request"):
            turns = list(run)
            for group in [[line] for line in turns] if asks else [turns]:
                self._store(group)
                if asks:
                    self._settle()
                    request = ContextRequest.model_validate(
                        {**first.model_dump(include={"user_id", "session_id"}), "system": SYSTEM}
                    )
                    self.story.prompt = assemble(self._engine, Access(), request)
        self._settle()
        self._note_compression(first.session_id)
        self._note_updates()
        return began

    def _store(self, lines: Sequence[Line]) -> None:
        self._clock.reach(max(message.at or self._clock() for _, message in lines))
        entries = [Entry(place, message.model_dump(mode="json")) for place, message in lines]
        list(send(entries, lambda records: import_records(self._engine, Access(), Batch(records=records))))

    def _settle(self) -> None:
        while (state := status(self._engine, Access()))["pending"]:
            time.sleep(POLL_SECONDS)
        if failed := [job for job, backlog in state["jobs"].items() if backlog["failed"]]:
            raise Unavailable(f"the {' and '.join(failed)} job failed")
        self._note_events()

    def _note_events(self) -> None:
        since = events.c.id > self._last_event
        with self._engine.db.read() as connection:
            created = select(events.c.memory).where(since, events.c.action == "created")
            new = fetch(connection, MemoryRow, select(memories).where(memories.c.key.in_(created)))
            self._memories |= {row.key: row for row in new}
            logged = fetch(connection, EventRow, select(events).where(since).order_by(events.c.id))
        for event in logged:
            self._last_event, detail = event.id, orjson.loads(event.detail)
            by = self._memories[parse_id(detail["by"])] if event.action == "replaced" else None
            happening = Happening(event.at, self._memories[event.memory], detail, by)
            if event.action == "moved" and detail["to"] == "consolidated":
                self.story.promotions.append(happening)
            elif event.action == "replaced" and happening.memory.form != "passage":
                self.story.replacements.append(happening)
            elif event.action == "expired":
                self.story.expiries.append(happening)

    def _note_updates(self) -> None:
        """Statements that nothing retired, each with a later word on it."""
        linked = select(links.c.memory, links.c.other).join(memories, memories.c.key == links.c.memory)
        linked = linked.where(
            links.c.kind == "later", links.c.strength >= OVERTAKES, memories.c.status == "current"
        )
        with self._engine.db.read() as connection:
            pairs = connection.execute(linked.order_by(links.c.strength.desc(), links.c.memory)).all()
        self.story.updates = [(self._memories[earlier], self._memories[later]) for earlier, later in pairs]

    def _note_compression(self, name: str) -> None:
        with self._engine.db.read() as connection:
            session = fetch(connection, SessionRow, select(sessions).filter_by(name=name))[0]
            if session.summary_end and all(each.session != name for each in self.story.compressions):
                span = message_key(session.id, 0), message_key(session.id, session.summary_end - 1)
                chars = select(func.sum(messages.c.chars)).where(messages.c.key.between(*span))
                figures = session.summary_end, connection.execute(chars).scalar_one()
                summary = load_summary(connection, session)
                self.story.compressions.append(Compression(self._clock(), name, *figures, summary))

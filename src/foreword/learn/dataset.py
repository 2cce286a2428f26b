"""Transcripts with labelled questions: reading them from a folder, and putting them in a store."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, groupby
from pathlib import Path

from pydantic import BaseModel, Field

from foreword.contracts.fields import MAX_MESSAGES, Id, Text, Time, validating
from foreword.engine import Engine
from foreword.errors import Invalid, Unavailable
from foreword.ingest.messages import add_messages
from foreword.ingest.shapes import Message, NewMessages
from foreword.jobs.status import status
from foreword.store.users import Access
from foreword.transfer.files import Entry, read_objects
from foreword.transfer.transcripts import Transcript

POLL_SECONDS = 0.05

Source = tuple[str, str]  # a session's id and a message's


class _Turn(BaseModel, extra="allow"):
    user_id: Id
    session_id: Id


class _Cited(BaseModel):
    session_id: Id
    message_id: Id


class _Labelled(BaseModel):
    user_id: Id
    query: Text
    evidence: list[Id | _Cited] = Field(min_length=1)
    category: str = "uncategorised"
    at: Time | None = None


@dataclass(frozen=True, slots=True)
class Question:
    user: str
    query: str
    evidence: frozenset[Source]
    category: str
    at: datetime | None
    stranger: str | None  # another user, whose memory should have nothing to say


@dataclass(frozen=True, slots=True)
class Dataset:
    name: str
    messages: list[tuple[str, str, Message]]  # with their user and session
    questions: list[Question]

    @property
    def access(self) -> Access:
        """Each data set is a tenant. Read-only searches count as no use, so one cannot sway the next."""
        return Access(self.name, read_only=True)


def read_dataset(folder: Path) -> Dataset:
    messages = []
    sessions: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for place, given in _lines(folder, "messages"):
        with validating(place):
            turn = _Turn.model_validate(given)
            message = Message.model_validate(turn.model_extra)
        messages.append((turn.user_id, turn.session_id, message))
        sessions[turn.user_id, message.id].add(turn.session_id)
    users = sorted({user for user, _, _ in messages})
    positions = {user: position for position, user in enumerate(users)}

    questions: list[Question] = []
    for place, given in _lines(folder, "questions"):
        with validating(place):
            line = _Labelled.model_validate(given)
        evidence = set()
        for cited in line.evidence:
            message_id = cited if isinstance(cited, str) else cited.message_id
            holders = sessions[line.user_id, message_id]
            holders = holders if isinstance(cited, str) else holders & {cited.session_id}
            if not holders:
                raise Invalid(f"{place}: evidence: this user has no such message")
            if len(holders) > 1:
                raise Invalid(
                    f"{place}: evidence: several sessions have that id; give session_id and message_id"
                )
            evidence.add((min(holders), message_id))
        stranger = None
        if len(users) > 1:
            stranger = users[(positions[line.user_id] + 1 + len(questions) % (len(users) - 1)) % len(users)]
        questions.append(
            Question(line.user_id, line.query, frozenset(evidence), line.category, line.at, stranger)
        )
    return Dataset(folder.resolve().name, messages, questions)


def load(engine: Engine, dataset: Dataset) -> float:
    """Store the messages and wait for the workers. Gives the seconds until all were searchable."""
    access, started, searchable = Access(dataset.name), time.perf_counter(), None
    for (user, session), run in groupby(dataset.messages, key=lambda line: line[:2]):
        messages = [message for _, _, message in run]
        for start in range(0, len(messages), MAX_MESSAGES):
            batch = messages[start : start + MAX_MESSAGES]
            add_messages(
                engine, access, NewMessages(user_id=user, session_id=session, messages=batch, bulk=True)
            )
    while True:
        state = status(engine, access)
        if state["failed"]:
            raise Unavailable(f"{dataset.name}: {state['failed']} jobs failed while it was stored")
        if searchable is None and not state["jobs"]["index"]["pending"]:
            searchable = time.perf_counter() - started
        if searchable is not None and not state["pending"]:
            return searchable
        time.sleep(POLL_SECONDS)


def _lines(folder: Path, kind: str) -> list[Entry]:
    entries: list[Entry] = []
    for path in sorted(folder.glob(f"*{kind}.jsonl")):
        found = read_objects(path.open("rb"), str(path))
        entries += chain.from_iterable(map(Transcript().messages, found)) if kind == "messages" else found
    if not entries:
        raise Invalid(f"{folder} has no {kind}: they belong in files named like NAME.{kind}.jsonl")
    return entries

"""Editing and deleting a memory so that it holds: no passage, summary or later extraction undoes it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from pydantic import model_validator
from sqlalchemy import select

from foreword.consolidate.summary import forget_observations
from foreword.contracts.fields import Kind, Metadata, Request, Text, Time
from foreword.contracts.replies import Memory
from foreword.engine import Engine
from foreword.errors import Conflict, Invalid
from foreword.facts.refusals import refuse_wordings
from foreword.forget.cutting import cut_from_message, cut_from_passages, cut_from_transcript
from foreword.forget.echoes import Copy, copies, every_copy, statements_in
from foreword.forget.erasure import log_erasure
from foreword.forget.expiry import blank_uncited
from foreword.forget.removal import (
    drop_conclusions,
    forget_quotes,
    remove_memories,
    withdraw_evidence,
)
from foreword.ingest.memories import classify
from foreword.reader import read_if_ready
from foreword.store.keys import is_loose, message_of, public_id
from foreword.store.links import Link, add_links, entry_for, linked_to
from foreword.store.memories import Change, Edits, admit_edit, live_memory, present
from foreword.store.payloads import LinkStatements
from foreword.store.rows import EvidenceRow, MemoryRow
from foreword.store.sql import among, fetch, to_json
from foreword.store.tables import evidence, proposals, verdicts
from foreword.store.users import Access


class MemoryEdit(Request):
    text: Text | None = None
    kind: Kind | None = None
    metadata: Metadata | None = None
    expires_at: Time | None = None  # null, when given, removes the expiry
    if_text: Text | None = None  # the text that was read: the edit is refused if it is another by now

    @property
    def changed(self) -> list[str]:
        return sorted(self.model_fields_set - {"if_text"})

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.changed:
            raise ValueError("give at least one of text, kind, metadata and expires_at")
        return self


def edit_memory(engine: Engine, access: Access, memory_id: str, edit: MemoryEdit) -> Memory:
    reading = read_if_ready(engine, edit.text) if edit.text else None
    with engine.db.write() as connection:
        user, named = live_memory(connection, access, memory_id, engine.clock(), lock=True)
        admit_edit(access, named)
        change, memory = Change(connection, user, engine.clock(), "api"), entry_for(connection, named)
        if edit.if_text not in (None, named.text):
            raise Conflict("if_text: the memory has been changed since it was read")
        if edit.kind == named.kind == "episodic":
            edit = edit.model_copy(update={"kind": None})
        if memory.form == "passage" and edit.kind:
            raise Invalid("kind: a passage is always episodic")
        detail, twins = {"fields": edit.changed}, linked_to(connection, [memory.key], "twin")
        shared: Edits = {}  # with its twins
        if "expires_at" in edit.model_fields_set:
            shared["expires_at"] = edit.expires_at
            _expire_with(change, memory, edit.expires_at)
        if edit.metadata is not None:
            shared["meta"] = to_json(edit.metadata)
        is_reworded = edit.text is not None and edit.text != memory.text
        if edit.text and is_reworded:
            shared |= {"text": edit.text, "quote": None, "role": "app"}  # no longer the speaker's words
            if memory.document:
                shared["role"] = "document"
            _take_back_words(change, memory, edit.text)
            if memory.collection:  # other users must not go on reading the old words
                forget_quotes(change, [public_id(memory.key)])
        own: Edits = {}
        if memory.form != "passage" and (is_reworded or edit.kind):
            own = classify(edit.text or memory.text, reading, edit.kind or memory.kind)
            if not memory.slot:
                change.queue(LinkStatements(keys=[memory.key]), "model")
        for twin in change.rows([row.key for row in twins]):
            change.update(twin, "edited", detail, **shared)
        edited = change.update(memory, "edited", detail, **(shared | own))
        if is_reworded:
            forget_observations(
                change, {message_of(row.key) for row in (memory, *twins) if row.form == "passage"}
            )
        return present(edited)


def _take_back_words(change: Change, memory: MemoryRow, new_text: str) -> None:
    """Its old words leave the longer passages that hold them, and the replies that echo them are outdated."""
    connection = change.connection
    connection.execute(verdicts.delete().where(verdicts.c.memory == memory.key))
    if memory.form == "passage":
        _drop_facts_of(change, memory, remaining=new_text)
        return
    _refuse(change, memory)
    others = _other_copies(change, memory)
    cut_from_passages(change, [copy for copy in others if copy.passage.role == "user"], "deleted")
    for echo in (copy.passage for copy in others if copy.passage.role == "assistant"):
        if echo.status == "current":
            add_links(change, [Link(echo.key, memory.key, "states")])
            by = {"by": public_id(memory.key)}
            change.update(
                echo, "replaced", by, status="outdated", replaced_by=memory.key, valid_until=change.now
            )


def _expire_with(change: Change, memory: MemoryRow, expires_at: datetime | None) -> None:
    """What says nothing else expires with it. A longer passage gives the words up now, and lives on."""
    if memory.form == "passage":
        facts = [fact for fact in statements_in(change.connection, memory) if not is_loose(fact.key)]
        elsewhere = select(evidence.c.memory).where(
            among(evidence.c.memory, [fact.key for fact in facts]),
            evidence.c.message != message_of(memory.key),
        )
        supported = set(change.connection.scalars(elsewhere))
        whole = [fact for fact in facts if fact.key not in supported]
    else:
        others = _other_copies(change, memory)
        whole = [copy.passage for copy in others if not copy.rest]
        if expires_at:
            cut_from_passages(change, [copy for copy in others if copy.rest], "expired")
    for row in whole:
        change.update(row, "edited", {"fields": ["expires_at"]}, expires_at=expires_at)


def _other_copies(change: Change, fact: MemoryRow) -> list[Copy]:
    twins = {row.key for row in linked_to(change.connection, [fact.key], "twin")}
    return [copy for copy in every_copy(change.connection, fact, change.now) if copy.passage.key not in twins]


def delete_memory(engine: Engine, access: Access, memory_id: str) -> None:
    with engine.db.write() as connection:
        user, memory = live_memory(connection, access, memory_id, engine.clock(), lock=True)
        admit_edit(access, memory)
        delete(Change(connection, user, engine.clock(), "api"), memory)


def delete(change: Change, named: MemoryRow) -> None:
    connection = change.connection
    memory = entry_for(connection, named)
    if memory.document:
        touched = set[int]()
        remove_memories(change, [memory], "deleted")
    elif memory.form == "passage":
        touched = {message_of(memory.key)}
        for fact in statements_in(connection, memory):
            echoes = [
                copy for copy in copies(connection, fact, memory.key) if copy.passage.role == "assistant"
            ]
            touched |= _cut(change, echoes)
        _drop_facts_of(change, memory, remaining="")
        remove_memories(change, [memory], "deleted")
        cut_from_message(change, message_of(memory.key), memory.text, whole_passage=True)
    else:
        _refuse(change, memory)
        twins = linked_to(connection, [memory.key], "twin")
        touched = _cut(change, _other_copies(change, memory))
        remove_memories(change, twins, "deleted")
        touched |= cut_from_transcript(change, memory)
        connection.execute(proposals.delete().where(among(proposals.c.message, list(touched))))
        remove_memories(change, [memory], "deleted")
    blank_uncited(change, touched)
    log_erasure(change, memory=named.key)


def _cut(change: Change, found: Sequence[Copy]) -> set[int]:
    touched = cut_from_passages(change, found, "deleted")
    for passage, cut in found:
        for words in cut:
            cut_from_message(change, message_of(passage.key), words)
    return touched


def _refuse(change: Change, fact: MemoryRow) -> None:
    quotes = change.connection.scalars(select(evidence.c.quote).filter_by(memory=fact.key))
    refuse_wordings(change, [fact.text, *quotes], fact.scope)


def _drop_facts_of(change: Change, passage: MemoryRow, remaining: str) -> None:
    key = message_of(passage.key)
    cited = fetch(change.connection, EvidenceRow, select(evidence).where(evidence.c.message == key))
    withdraw_evidence(
        change, [r for r in cited if r.quote in passage.text and r.quote not in remaining], "deleted"
    )
    drop_conclusions(change, [key])

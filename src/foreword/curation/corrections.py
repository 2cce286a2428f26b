"""Editing and deleting a memory so that it holds: no passage, summary or later extraction undoes it."""

from collections.abc import Sequence
from typing import Self

import orjson
from pydantic import model_validator
from sqlalchemy import select

from foreword.consolidate.summary import forget_observations
from foreword.contracts.fields import Kind, Metadata, Request, Text, Time
from foreword.contracts.replies import Memory
from foreword.engine import Engine
from foreword.errors import Invalid
from foreword.facts.succession import exchanges, facts_in, refuse_digests
from foreword.forget.erasure import log_erasure
from foreword.forget.expiry import blank_uncited
from foreword.forget.purge import queue_purge
from foreword.forget.removal import (
    drop_conclusions,
    forget_copies,
    remove_memories,
    rewrite_message,
    withdraw_evidence,
)
from foreword.ingest.memories import classify
from foreword.language.change import wording_digest
from foreword.store.keys import is_loose, message_of, passage_range, turn_range
from foreword.store.memories import Change, Edits, live_memory, present
from foreword.store.payloads import CompareMemory
from foreword.store.rows import EvidenceRow, MemoryRow, MessageRow
from foreword.store.sql import among, fetch, to_json
from foreword.store.tables import evidence, memories, messages, proposals, verdicts
from foreword.store.users import Access
from foreword.text.content import REMOVED, blanked, blocks_of, rewritten
from foreword.text.credentials import MASK


class MemoryEdit(Request):
    text: Text | None = None
    kind: Kind | None = None
    metadata: Metadata | None = None
    expires_at: Time | None = None  # null, when given, removes the expiry

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give at least one of text, kind, metadata and expires_at")
        return self


def edit_memory(engine: Engine, access: Access, memory_id: str, edit: MemoryEdit) -> Memory:
    with engine.db.write() as connection:
        user, memory = live_memory(connection, access, memory_id, engine.clock(), lock=True)
        change = Change(connection, user, engine.clock(), "api")
        values: Edits = {}
        if "expires_at" in edit.model_fields_set:
            values["expires_at"] = edit.expires_at
            for copy in _copies(change, memory):
                change.update(copy, "edited", {"fields": ["expires_at"]}, expires_at=edit.expires_at)
        if edit.metadata is not None:
            values["meta"] = to_json(edit.metadata)
        if memory.form == "passage" and edit.kind not in (None, memory.kind):
            raise Invalid("kind: a passage is always episodic")
        if memory.form != "passage" and (edit.text or edit.kind):
            values |= classify(edit.text or memory.text, edit.kind or memory.kind)
        if edit.text and edit.text != memory.text:
            values |= {"text": edit.text, "quote": None, "role": "app"}  # no longer the speaker's words
            if memory.form == "passage":
                _drop_facts_of(change, memory, remaining=edit.text)
            else:
                cut_and_refuse(change, memory, from_transcript=False)
            connection.execute(verdicts.delete().where(verdicts.c.memory == memory.key))
        edited = change.update(memory, "edited", {"fields": sorted(edit.model_fields_set)}, **values)
        if memory.form == "passage" and "text" in values:
            forget_observations(change, {message_of(memory.key)})
        elif "text" in values and not memory.slot:  # its new words take part in change
            change.queue(CompareMemory(memory=memory.key), "model")
        return present(edited)


def _copies(change: Change, memory: MemoryRow) -> list[MemoryRow]:
    """What expires with the memory.

    For a fact, the passages that say nothing else. For a passage, the facts that have no other evidence.
    """
    if memory.form != "passage":
        return [passage for passage, quote in exchanges(change, memory) if passage.text == quote]
    facts = [fact for fact in facts_in(change, memory) if not is_loose(fact.key)]
    elsewhere = select(evidence.c.memory).where(
        among(evidence.c.memory, [fact.key for fact in facts]), evidence.c.message != message_of(memory.key)
    )
    supported = set(change.connection.scalars(elsewhere))
    return [fact for fact in facts if fact.key not in supported]


def delete_memory(engine: Engine, access: Access, memory_id: str) -> None:
    with engine.db.write() as connection:
        user, memory = live_memory(connection, access, memory_id, engine.clock(), lock=True)
        delete(Change(connection, user, engine.clock(), "api"), memory)


def delete(change: Change, memory: MemoryRow) -> None:
    if memory.form == "passage":
        cited = {message_of(memory.key)}
        _drop_facts_of(change, memory, remaining="")
    else:
        cited = cut_and_refuse(change, memory, from_transcript=True)
    remove_memories(change, [memory], "deleted")
    if memory.form == "passage":
        _cut_from_message(change, message_of(memory.key), memory.text, whole_passage=True)
    blank_uncited(change, cited)
    log_erasure(change, memory=memory.key)


def refuse(change: Change, texts: Sequence[str]) -> None:
    """Never extract or propose these again."""
    refuse_digests(change, [wording_digest(text) for text in texts])


def cut_and_refuse(change: Change, fact: MemoryRow, from_transcript: bool) -> set[int]:
    """Cut a fact's words from the passages that say or echo them, for good. Gives their messages' keys."""
    connection = change.connection
    cited = fetch(connection, EvidenceRow, select(evidence).where(evidence.c.memory == fact.key))
    refuse(change, [fact.text, *(row.quote for row in cited)])
    touched = {row.message for row in cited}
    for row in cited:
        nearby = memories.c.key.between(*turn_range(row.message, after=1))  # and the reply
        for passage in fetch(
            connection, MemoryRow, select(memories).where(nearby, memories.c.form == "passage")
        ):
            if row.quote not in passage.text or (passage.status == "withdrawn" and not from_transcript):
                continue
            touched.add(message_of(passage.key))
            if rest := passage.text.replace(row.quote, "").strip():
                change.update(passage, "cut", text=rest)
                forget_copies(change, [passage.key])
            else:
                remove_memories(change, [passage], "deleted")
            if from_transcript:
                _cut_from_message(change, message_of(passage.key), row.quote)
        if from_transcript:  # an edit or a withdrawal has already cut the passage, and left the message
            _cut_from_message(change, row.message, row.quote)
    connection.execute(proposals.delete().where(among(proposals.c.message, list(touched))))
    forget_observations(change, touched)
    queue_purge(change)
    return touched


def _drop_facts_of(change: Change, passage: MemoryRow, remaining: str) -> None:
    key = message_of(passage.key)
    cited = fetch(change.connection, EvidenceRow, select(evidence).where(evidence.c.message == key))
    withdraw_evidence(
        change, [r for r in cited if r.quote in passage.text and r.quote not in remaining], "deleted"
    )
    drop_conclusions(change, [key])


def _cut_from_message(change: Change, key: int, words: str, *, whole_passage: bool = False) -> None:
    """Cut words out of a stored message. Call it after cutting them from the message's passages.

    Where no clean cut is possible, the text of the remaining passages replaces the message's own.
    """
    message = fetch(change.connection, MessageRow, select(messages).where(messages.c.key == key))[0]
    before = orjson.loads(message.content)
    original = change.user.policy.masking.original
    content = rewritten(before, lambda text: text.replace(original(words, text), REMOVED))
    # A passage may have been edited, or span blocks; and tool calls, documents and thinking are not cut.
    missed = content == before and (whole_passage or (MASK in words and REMOVED not in message.content))
    if missed or to_json(words)[1:-1] in to_json(content):
        own = select(memories.c.text).where(
            memories.c.key.between(*passage_range(key)),
            memories.c.role == message.role,
            memories.c.status != "withdrawn",
        )
        rest = "\n\n".join(change.connection.scalars(own.order_by(memories.c.key)))
        content = blocks_of(blanked(before)) + (blocks_of(rest) if rest else [])
    rewrite_message(change, message, content)

"""`POST /v1/import`: a batch of records of any kind, for any users in the caller's reach, stored together."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import Field

from foreword.contracts.fields import MAX_MESSAGES, Request, validating
from foreword.contracts.replies import Imported
from foreword.engine import Engine
from foreword.errors import Forbidden, Invalid
from foreword.ingest.memories import draft_of, queue_linking
from foreword.ingest.messages import Prepared, append, prepare
from foreword.store.keys import loose_key
from foreword.store.masking import request_masking
from foreword.store.memories import Change
from foreword.store.policy import policy_of
from foreword.store.sessions import ensure_session
from foreword.store.users import Access, ensure_user
from foreword.text.digests import digest
from foreword.transfer import load_conversations, load_memories, load_rest, records
from foreword.transfer.load_memories import Counts, Numbered
from foreword.transfer.names import owners_of


class Batch(Request):
    records: list[dict[str, Any]] = Field(
        max_length=MAX_MESSAGES,
        description="An export's lines in order, or records of the types `new_message` and `new_memory`.",
    )


class _Ready(NamedTuple):
    """A new message, split and masked before any lock is taken."""

    type: str
    user_id: str
    session_id: str
    scope: str | None
    prepared: Prepared


def _add_messages(change: Change, lines: Numbered[_Ready]) -> Counts:
    sessions: dict[str, list[Prepared]] = {}
    for name, scope in dict.fromkeys((line.session_id, line.scope) for _, line in lines if line.scope):
        ensure_session(change.connection, change.user, name, change.now, scope)
    for _, line in lines:
        sessions.setdefault(line.session_id, []).append(line.prepared)
    change = replace(change, actor="ingest")
    stored = sum(len(append(change, name, prepared, bulk=True)) for name, prepared in sessions.items())
    return Counts(stored=stored, duplicates=len(lines) - stored)


class _Drafted(NamedTuple):
    """A new memory, read before any lock is taken."""

    type: str
    user_id: str
    draft: dict[str, Any] | None  # None if it has expired


def _drafted(field: str, new: records.ForeignMemory, tenant: str, now: datetime) -> _Drafted:
    """The key follows from the record, so a repeat doubles nothing and undoes no edit or deletion."""
    if new.expires_at and new.expires_at <= now:
        return _Drafted(new.type, new.user_id, None)
    key = loose_key(int(digest(tenant, new.user_id, new.origin, new.text), 16))
    outdated = {"status": "outdated", "valid_until": now} if new.outdated else {}
    return _Drafted(new.type, new.user_id, draft_of(new, key, now, f"{field}.at") | outdated)


def _add_memories(change: Change, lines: Numbered[_Drafted]) -> Counts:
    drafts = [line.draft for _, line in lines if line.draft]
    known, fresh = set(owners_of(change.connection, [draft["key"] for draft in drafts])), []
    for draft in drafts:
        if draft["key"] not in known:
            known.add(draft["key"])
            fresh.append(draft)
            if draft.get("status") != "outdated":
                queue_linking(change, draft, "backfill")
    change.add(fresh, "bulk")
    return Counts(stored=len(fresh), duplicates=len(drafts) - len(fresh), skipped=len(lines) - len(drafts))


_TYPES: dict[str, tuple[type[records.Record], Callable[[Change, Any], Counts]]] = {
    "new_message": (records.NewMessage, _add_messages),
    "new_memory": (records.ForeignMemory, _add_memories),
    "export": (records.Header, load_conversations.load_settings),
    "session": (records.Session, load_conversations.load_sessions),
    "message": (records.ExportedMessage, load_conversations.load_messages),
    "summary": (records.Summary, load_conversations.load_summaries),
    "memory": (records.Fact, load_memories.load_facts),
    "replacement": (records.Replacement, load_memories.load_replacements),
    "link": (records.Linked, load_memories.load_links),
    "event": (records.Event, load_memories.load_events),
    "refusal": (records.Refusal, load_rest.load_refusals),
    "note": (records.Note, load_rest.load_notes),
    "entity": (records.Entity, load_rest.load_entities),
    "edge": (records.Edge, load_rest.load_edges),
    "proposal": (records.Proposal, load_rest.load_proposals),
    "pending": (records.Pending, load_rest.resume_extraction),
    "receipt": (records.Receipt, lambda change, lines: Counts(skipped=len(lines))),
    "end": (records.End, load_rest.resume_work),
}
_NEW = ("new_message", "new_memory")
# An export may be of a store that masked less than this tenant does.
_DERIVED = ("message", "summary", "memory", "event", "entity", "proposal")


def import_records(engine: Engine, access: Access, batch: Batch) -> Imported:
    """All of the batch is stored, or none. An error names its record as `records.N`."""
    now, counts = engine.clock(), Counts()
    with engine.db.read() as connection:
        masking = policy_of(connection, access.tenant).masking
    lines: list[tuple[str, records.Record | _Ready | _Drafted | load_conversations.ReadyTurn]] = []
    for number, given in enumerate(batch.records):
        engine.traffic.give_way(access.tenant)
        record = checked(field := f"records.{number}", given)
        if record.type in _NEW and isinstance(record, records.NewMessage | records.ForeignMemory):
            record.scope = access.own_scope(record.scope, f"{field}.scope")
        elif access.scope:  # an export's records can name any of the user's memories
            raise Forbidden(f"{field}: a key that is bound to a scope imports only {' and '.join(_NEW)}")
        if isinstance(record, records.Header) and access.user and record.retention:
            chosen = record.retention.shortened(record.chosen_retention or record.retention)
            record.retention, record.chosen_retention = None, chosen  # a user's own key lengthens nothing
        if isinstance(record, records.NewMessage) and record.type == "new_message":
            prepared = prepare(field, record, now, masking)
            lines.append(
                (field, _Ready(record.type, record.user_id, record.session_id, record.scope, prepared))
            )
        elif isinstance(record, records.ForeignMemory):
            lines.append((field, _drafted(field, record, access.tenant, now)))
        elif isinstance(record, records.ExportedMessage):
            lines.append((field, load_conversations.ready_turn(field, record, now)))
        else:
            lines.append((field, record))
    lines.sort(key=lambda line: line[1].user_id)  # so that two batches lock their users in one order
    with engine.db.write() as connection:
        for user_id, own in groupby(lines, lambda line: line[1].user_id):
            change = Change(connection, ensure_user(connection, access, user_id, now), now, "import")
            unmasked = change.user.policy.masking != masking
            for kind, run in groupby(own, lambda line: line[1].type):
                counts += (loaded := _TYPES[kind][1](change, list(run)))
                unmasked |= kind in _DERIVED and loaded["stored"] > 0
            if unmasked:
                request_masking(connection, access.tenant, now, change.user.id)
    return Imported(stored=counts["stored"], duplicates=counts["duplicates"], skipped=counts["skipped"])


def checked(field: str, given: dict[str, Any]) -> records.Record:
    if not isinstance(kind := given.get("type"), str) or kind not in _TYPES:
        raise Invalid(f"{field}: type: must be one of {', '.join(_TYPES)}")
    with validating(field):
        return _TYPES[kind][0].model_validate(given)

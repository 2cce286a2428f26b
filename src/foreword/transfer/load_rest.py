"""Loading an export's refusals, notes, graph and proposals, and taking up the work that it had left."""

from collections.abc import Iterable

from sqlalchemy import func, select

from foreword.consolidate.compress import queue_compression
from foreword.errors import TooLarge
from foreword.facts.refusals import is_refused
from foreword.graph.edges import fold
from foreword.ingest.notes import MAX_NAMES
from foreword.store.memories import Change
from foreword.store.payloads import ExtractFacts, LinkReply, LinkStatements, Reread
from foreword.store.sql import to_json
from foreword.store.tables import edges, entities, notes, proposals, refusals
from foreword.transfer.load_memories import Counts, Numbered, insert_new
from foreword.transfer.names import find_messages, keys_of
from foreword.transfer.records import Citation, Edge, End, Entity, Note, Pending, Proposal, Refusal


def load_refusals(change: Change, lines: Numbered[Refusal]) -> Counts:
    return insert_new(
        change, refusals, [refusal.model_dump(include={"digest", "version"}) for _, refusal in lines]
    )


def load_notes(change: Change, lines: Numbered[Note]) -> Counts:
    counts, held = Counts(), select(func.count()).where(notes.c.owner == change.user.id)
    for field, note in lines:
        counts += insert_new(change, notes, [note.model_dump(exclude={"type", "user_id"})])
        if change.connection.execute(held).scalar_one() > MAX_NAMES:
            raise TooLarge(f"{field}.name: a user has notes under at most {MAX_NAMES} names")
    return counts


def load_entities(change: Change, lines: Numbered[Entity]) -> Counts:
    rows = [
        new.entity.model_dump() | {"folded": fold(new.entity.name), "curated": new.curated}
        for _, new in lines
    ]
    return insert_new(change, entities, rows)


def load_edges(change: Change, lines: Numbered[Edge]) -> Counts:
    names = [fold(name) for _, new in lines for name in (new.edge.source, new.edge.target)]
    named = select(entities.c.folded, entities.c.id).filter_by(owner=change.user.id)
    ids = dict(change.connection.execute(named.where(entities.c.folded.in_(names))).all())
    rows, cited = [], _message_keys(change, [new.message for _, new in lines])
    for (_, new), message in zip(lines, cited, strict=True):
        ends = {"source": ids.get(fold(new.edge.source)), "target": ids.get(fold(new.edge.target))}
        if all(ends.values()) and (message or not new.message):
            rows.append(
                {**ends, "type": fold(new.edge.type), "message": message, "created_at": new.created_at}
            )
    return insert_new(change, edges, rows) + Counts(skipped=len(lines) - len(rows))


def load_proposals(change: Change, lines: Numbered[Proposal]) -> Counts:
    rows = []
    for _, new in lines:
        body = new.body.model_dump(exclude={"proposes"}, exclude_none=True)
        [message] = _message_keys(change, [new.message])
        sides = body if new.body.proposes == "replacement" else {}
        names = {*sides.values(), new.memory} - {None}
        keys = _memory_keys(change, names)
        if names == keys.keys() and (message or not new.message) and not is_refused(change, new.digest):
            body |= {side: keys[name] for side, name in sides.items()}
            row = {"type": new.body.proposes, "body": to_json(body), "message": message}
            row |= new.model_dump(include={"reason", "scope", "digest", "created_at"})
            rows.append(row | {"memory": keys.get(new.memory or "")})
    return insert_new(change, proposals, rows) + Counts(skipped=len(lines) - len(rows))


def resume_extraction(change: Change, lines: Numbered[Pending]) -> Counts:
    for _, pending in lines:
        reply, *keys = _message_keys(change, [pending.reply, *pending.messages])
        memory = _memory_keys(change, [pending.memory]).get(pending.memory or "")
        if messages := [key for key in keys if key]:
            change.queue(ExtractFacts(messages=messages), "backfill")
        if reply:
            change.queue(LinkReply(reply=reply), "backfill")
        if memory:
            change.queue(LinkStatements(keys=[memory]), "backfill")
    return Counts()


def resume_work(change: Change, lines: Numbered[End]) -> Counts:
    queue_compression(change.connection, change.user, change.now)
    if any(end.reread for _, end in lines):
        change.queue(Reread(), "backfill", once=change.user.id)
    return Counts()


def _memory_keys(change: Change, names: Iterable[str | None]) -> dict[str, int]:
    """Of the memories that are here."""
    keys = keys_of(change.connection, change.user, names)
    held = {row.key for row in change.rows(list(keys.values()))}
    return {name: key for name, key in keys.items() if key in held}


def _message_keys(change: Change, citations: list[Citation | None]) -> list[int | None]:
    """None for a message that is not here, or is blanked."""
    found = find_messages(change.connection, change.user, [each.cited for each in citations if each])
    keys = {cited: row.key for cited, row in found.items() if row.digest}
    return [keys.get(each.cited) if each else None for each in citations]

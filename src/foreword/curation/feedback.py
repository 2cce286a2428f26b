"""`helpful` and `wrong`, said of a memory or of what a receipt recalled."""

from typing import Literal, Self

import orjson
from pydantic import model_validator
from sqlalchemy import Connection, select

from foreword.consolidate.summary import forget_observations
from foreword.contracts.fields import Id, Request
from foreword.contracts.review import Noted
from foreword.engine import Engine
from foreword.errors import Invalid
from foreword.facts.refusals import refuse_wordings
from foreword.forget.cutting import cut_from_passages
from foreword.forget.echoes import copies, every_copy, statements_in, wording
from foreword.forget.removal import relink
from foreword.prompt.layout import Layout
from foreword.prompt.receipts import find_receipt
from foreword.recall.judge import QUERY_CHARS, store_verdicts
from foreword.store.keys import message_of, parse_id, public_id, session_range
from foreword.store.links import entry_for, linked_to
from foreword.store.memories import Change, admit_edit, live_memory
from foreword.store.rows import MemoryRow, MessageRow, ReceiptRow
from foreword.store.sql import among, fetch_one
from foreword.store.tables import lines, messages, proposals
from foreword.store.users import Access
from foreword.store.uses import occasion_of, store_uses
from foreword.text.content import said


class Feedback(Request):
    verdict: Literal["helpful", "wrong"]
    memory_id: Id | None = None
    receipt_id: Id | None = None

    @model_validator(mode="after")
    def _is_about_something(self) -> Self:
        if not (self.memory_id or self.receipt_id):
            raise ValueError("give memory_id, receipt_id or both")
        return self


def give_feedback(engine: Engine, access: Access, feedback: Feedback) -> Noted:
    """Only `wrong` on a memory withdraws it. A receipt does not say which of its memories was at fault."""
    now, helpful = engine.clock(), feedback.verdict == "helpful"
    with engine.db.write() as connection:
        receipt = memory = turn = None
        if feedback.receipt_id:
            user, receipt = find_receipt(connection, access, feedback.receipt_id, lock=True)
            turn = _request_behind(connection, receipt)
        if feedback.memory_id:
            user, memory = live_memory(connection, access, feedback.memory_id, now, lock=True)
            if not helpful:
                admit_edit(access, memory)
        if memory and receipt and memory.owner != receipt.owner:
            raise Invalid("memory_id: belongs to another user than the receipt, or to a collection")
        change, session = Change(connection, user, now, "feedback"), receipt.session if receipt else None
        keys = [memory.key] if memory else _recalled(change, receipt, turn) if receipt else []
        change.record(keys, feedback.verdict)
        occasion = occasion_of(session, now, complaint=not helpful)
        store_uses(connection, user, occasion, dict.fromkeys(keys, 1.0 if helpful else -1.0), now)
        asked = user.policy.masking.mask(said(orjson.loads(turn.content))) if turn else ""
        query = asked[:QUERY_CHARS].replace("\0", " ")
        if query and keys:
            store_verdicts(
                connection, user, "feedback", query, session, dict.fromkeys(keys, float(helpful)), now
            )
        withdrawn = _withdraw(change, entry_for(connection, memory)) if memory and not helpful else []
    return {"memories": [*map(public_id, keys)], "withdrawn": [*map(public_id, withdrawn)]}


def _request_behind(connection: Connection, receipt: ReceiptRow) -> MessageRow | None:
    span = session_range(receipt.session)[0], Layout.model_validate_json(receipt.layout).last
    requests = select(messages).where(messages.c.key.between(*span), messages.c.step == "request")
    turn = fetch_one(connection, MessageRow, requests.order_by(messages.c.key.desc()).limit(1))
    return turn if turn and turn.digest else None


def _recalled(change: Change, receipt: ReceiptRow, turn: MessageRow | None) -> list[int]:
    """The keys of the memories that were recalled for this turn. Pinned ones do not count."""
    carried = Layout.model_validate_json(receipt.layout).recalled.get(turn.key, []) if turn else []
    keys = list(change.connection.scalars(select(lines.c.memory).where(among(lines.c.id, carried))))
    for candidate in orjson.loads(receipt.reasons)["candidates"]:
        if candidate["via"] in ("ranker", "question") and candidate["decision"] in ("shown", "already_shown"):
            keys.append(parse_id(candidate["memory_id"]))
    return sorted(memory.key for memory in change.rows(keys) if not memory.collection)


def _withdraw(change: Change, memory: MemoryRow) -> list[int]:
    """With its twins and its echoes. A longer passage only gives up the words."""
    if memory.status == "withdrawn":
        return []
    connection = change.connection
    facts = statements_in(connection, memory) if memory.form == "passage" else [memory]
    found = [copy for fact in facts for copy in every_copy(connection, fact, change.now)]
    gone = {row.key: row for row in (memory, *linked_to(connection, [memory.key], "twin"))}
    gone |= {
        copy.passage.key: copy.passage for copy in found if copy.passage.role == "assistant" or not copy.rest
    }
    gone |= {fact.key: fact for fact in facts}
    relink(change, {fact.key: fact for fact in facts}, restore_replaced=True)
    for row in change.rows(list(gone)):
        change.update(row, "withdrawn", status="withdrawn", replaced_by=None, valid_until=None)
    if facts:
        refuse_wordings(
            change, [words for fact in facts for words in (fact.text, wording(fact))], memory.scope
        )
    for fact in facts:
        longer = [copy for copy in copies(connection, fact) if copy.passage.key not in gone]
        cut_from_passages(change, longer, "deleted")
    turns = {message_of(key) for key, row in gone.items() if row.form == "passage"}
    connection.execute(proposals.delete().where(among(proposals.c.message, list(turns))))
    forget_observations(change, turns)
    return list(gone)

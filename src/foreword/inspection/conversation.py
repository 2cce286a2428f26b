"""A session as it is read: oldest first, with each turn's number and the prompts that belong to it."""

from collections import defaultdict
from datetime import timedelta

import orjson
from pydantic import Field
from sqlalchemy import Connection, select

from foreword.contracts.fields import Id, Request
from foreword.contracts.inspection import Conversation, NumberedTurn
from foreword.contracts.receipts import ReceiptEntry
from foreword.engine import Engine
from foreword.prompt.receipts import outline
from foreword.recall.browse import present_turns
from foreword.recall.directory import session_entry
from foreword.store.keys import MAX_TURNS, session_range, turn_of
from foreword.store.retention import Horizon
from foreword.store.rows import MessageRow, ReceiptRow
from foreword.store.sessions import require_session
from foreword.store.sql import fetch, fetch_one
from foreword.store.tables import messages, receipts
from foreword.store.users import Access

LEAD_IN = 10  # turns before the one that is sought
RACE = timedelta(minutes=1)  # a prompt may be planned while the next turn is still being stored


class Span(Request):
    user_id: Id
    session_id: Id
    first: int = Field(1, ge=1, le=MAX_TURNS, description="The number of the first turn.")
    message_id: Id | None = Field(None, description="Begin a little before this message instead.")
    limit: int = Field(100, ge=1, le=1000)


def read_conversation(engine: Engine, access: Access, span: Span) -> Conversation:
    with engine.db.read() as connection:
        user, session = require_session(connection, access, span.user_id, span.session_id)
        horizon = Horizon.at(engine.clock(), user.retention)
        named = select(messages.c.key).filter_by(session=session.id, name=span.message_id)
        sought = connection.scalar(named) if span.message_id else None
        first = span.first - 1 if sought is None else max(turn_of(sought) - LEAD_IN, 0)
        start, end = session_range(session.id, first)
        onward = select(messages).where(messages.c.key.between(start, end)).order_by(messages.c.key)
        rows = fetch(connection, MessageRow, onward.limit(span.limit + 1))
        rows, following = rows[: span.limit], rows[span.limit :]
        earlier = messages.c.key.between(session_range(session.id)[0], start - 1)
        spoken = select(messages).where(earlier, messages.c.step != "system")
        before = fetch_one(connection, MessageRow, spoken.order_by(messages.c.key.desc()).limit(1))
        ending = _receipts_by_turn(connection, [before, *rows] if before else rows, following)
        turns: list[NumberedTurn] = []
        for row, turn in zip(rows, present_turns(connection, user, session, rows, horizon), strict=True):
            asked = ending[before.key] if before and row.step == "reply" else []
            reply_to = next((entry["id"] for entry in reversed(asked) if not entry["preview"]), None)
            number = turn_of(row.key) + 1
            turns.append({**turn, "number": number, "receipts": ending[row.key], "reply_to": reply_to})
            before = before if row.step == "system" else row
        return {
            **session_entry(connection, user, session, horizon),
            "turns": turns,
            "next_turn": turn_of(following[0].key) + 1 if following else None,
        }


def _receipts_by_turn(
    connection: Connection, rows: list[MessageRow], following: list[MessageRow]
) -> dict[int, list[ReceiptEntry]]:
    ending: dict[int, list[ReceiptEntry]] = defaultdict(list)
    if not rows:
        return ending
    stored_at = {row.key: row.created_at for row in rows}
    made = select(receipts).where(receipts.c.session == rows[0].session, receipts.c.at >= rows[0].created_at)
    if following and following[0].step != "system":
        made = made.where(receipts.c.at <= following[0].created_at + RACE)
    for receipt in fetch(connection, ReceiptRow, made.order_by(receipts.c.at)):
        last = orjson.loads(receipt.layout).get("last")
        if last in stored_at and receipt.at >= stored_at[last]:  # or else a rewind gave its key to another
            ending[last].append(outline(receipt))
    return ending

"""The reasons behind a receipt's prompt, and the prompt that a question would get."""

from collections.abc import Iterator

import orjson
from sqlalchemy import Connection, select

from foreword.contracts.inspection import Explanation, Fate, Trial
from foreword.engine import Engine
from foreword.errors import NotFound
from foreword.inspection.fates import Occasion, fates, selected
from foreword.prompt.loader import Loader
from foreword.prompt.receipts import compare_receipts, find_receipt, load_layout, receipt_id, within_scope
from foreword.prompt.trial import Question, plan_trial
from foreword.store.keys import session_range, turn_of
from foreword.store.memories import live_memory
from foreword.store.rows import ReceiptRow
from foreword.store.sql import fetch_one
from foreword.store.tables import messages, receipts
from foreword.store.users import Access
from foreword.text.content import said

QUESTION_CHARS = 2_000


def explain_receipt(engine: Engine, access: Access, id: str) -> Explanation:
    with engine.db.read() as connection:
        user, row = find_receipt(connection, access, id)
        occasion, chosen_in = _occasion(Loader(connection, user, engine.clock()), access, row)
        turn, previous = occasion.turn, _previous(connection, access, row)
        asked = occasion.loader.messages(turn, turn) if turn is not None else []
        choices = selected(occasion)
    return {
        **choices,
        "turn": None if turn is None else turn_of(turn) + 1,
        "question": said(asked[0].content)[:QUESTION_CHARS] if asked else None,
        "chosen_in": receipt_id(chosen_in.id) if chosen_in else None,
        "comparison": compare_receipts(engine, access, receipt_id(previous.id), id) if previous else None,
    }


def explain_memory(engine: Engine, access: Access, id: str, memory_id: str) -> Fate:
    with engine.db.read() as connection:
        user, row = find_receipt(connection, access, id)
        owner, memory = live_memory(connection, access, memory_id, engine.clock())
        if owner.id != user.id and not owner.collection:
            raise NotFound("memory_id: belongs to another user than the receipt")
        return fates(_occasion(Loader(connection, user, engine.clock()), access, row)[0], [memory.key])[0]


def try_question(engine: Engine, access: Access, question: Question) -> Trial:
    with engine.db.read() as connection:
        draft, context = plan_trial(engine, connection, access, question)
        occasion = Occasion(
            access, draft.loader, draft.layout, draft.layout.last, engine.clock(), draft.candidates
        )
        choices = selected(occasion)
    return Trial(
        **choices, request=context["request"], tokens=context["tokens"], degraded=context["degraded"]
    )


def _occasion(loader: Loader, access: Access, row: ReceiptRow) -> tuple[Occasion, ReceiptRow | None]:
    """With the receipt that holds the search: inside a tool loop, only the first request makes one."""
    layout, connection = load_layout(loader, access, row), loader.connection
    span = messages.c.key.between(session_range(row.session)[0], layout.last)
    requests = select(messages.c.key).where(span, messages.c.step == "request")
    turn = connection.scalar(requests.order_by(messages.c.key.desc()).limit(1))
    for earlier in _back_to(connection, access, row, turn):
        if (reasons := orjson.loads(earlier.reasons))["ranker"]:
            search = (reasons["candidates"], reasons["did_not_fit"], True, reasons["degraded"])
            return Occasion(access, loader, layout, turn, earlier.at, *search), earlier
    return Occasion(access, loader, layout, turn, row.at, [], orjson.loads(row.reasons)["did_not_fit"]), None


def _back_to(
    connection: Connection, access: Access, row: ReceiptRow | None, turn: int | None
) -> Iterator[ReceiptRow]:
    """The receipt, and those before it that serve the same turn of the user's."""
    while row and turn is not None and orjson.loads(row.layout).get("last", -1) >= turn:
        yield row
        row = _previous(connection, access, row)


def _previous(connection: Connection, access: Access, row: ReceiptRow) -> ReceiptRow | None:
    id = orjson.loads(row.reasons)["previous"]
    found = fetch_one(connection, ReceiptRow, select(receipts).filter_by(id=id)) if id else None
    return found if found and within_scope(connection, access, found) else None

"""What did the model see? A receipt is rendered again from its layout, and checked against its digest."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import orjson
from sqlalchemy import Connection, select

from foreword.contracts.fields import Id, Paged
from foreword.contracts.receipts import Comparison, Outline, Receipt, ReceiptEntry, Selection
from foreword.contracts.replies import Page
from foreword.engine import Engine
from foreword.errors import NotFound
from foreword.prompt.layout import VERSION, Layout
from foreword.prompt.loader import Loader
from foreword.prompt.released import RENDERERS
from foreword.prompt.render import render
from foreword.store.keys import parse_id, public_id, turn_of
from foreword.store.memories import timestamp
from foreword.store.paging import page
from foreword.store.rows import ReceiptRow
from foreword.store.tables import receipts, sessions
from foreword.store.users import Access, User, owned_row, require_session
from foreword.text.digests import ordered_digest


class ReceiptListing(Paged):
    user_id: Id
    session_id: Id


class Reasons(Selection):
    previous: int | None
    digest: str


def receipt_id(id: int) -> str:
    return public_id(id, "rcpt")


def find_receipt(
    connection: Connection, access: Access, id: str, *, lock: bool = False
) -> tuple[User, ReceiptRow]:
    return owned_row(connection, access, ReceiptRow, receipts.c.id, parse_id(id, "rcpt"), lock=lock)


def get_receipt(engine: Engine, access: Access, id: str) -> Receipt:
    with engine.db.read() as connection:
        user, row = find_receipt(connection, access, id)
        session = connection.scalar(select(sessions.c.name).where(sessions.c.id == row.session))
        if session is None:
            raise NotFound("nothing has that id")
        layout, loader = Layout.model_validate_json(row.layout), Loader(connection, user, engine.clock())
        loader.load_lines(layout.lines())
        messages = loader.messages(layout.anchor, layout.anchor) if layout.anchor else []
        messages += loader.messages(layout.first, layout.last)
    reasons = orjson.loads(row.reasons)
    if layout.version == VERSION:
        request = render(layout, loader.texts(), messages).request(layout.bridge)
    else:
        turns = [(message.key, message.step, message.speaker, message.content) for message in messages]
        request = RENDERERS[layout.version](orjson.loads(row.layout), loader.texts(), turns)
    previous, digest = reasons.pop("previous"), reasons.pop("digest")
    choices: Selection = reasons
    shown = [(id, line.memory) for id in layout.memory_lines() if (line := loader.lines.get(id))]
    return {
        "id": id,
        "at": timestamp(row.at),
        "user_id": user.name,
        "session_id": session,
        "previous_id": previous and receipt_id(previous),
        "format": layout.format,
        "model": layout.model,
        "request": request,
        "redacted": ordered_digest(request) != digest,
        "skills": layout.skill_versions,
        "pinned": [public_id(key) for id, key in shown if key and id in layout.pinned],
        "recalled": [public_id(key) for id, key in shown if key and id not in layout.pinned],
        "turns_left_out": max(turn_of(layout.first) - layout.summary_end, 0),
        "turns_excerpted": [turn_of(key) for key in layout.excerpted],
        **choices,
    }


def list_receipts(engine: Engine, access: Access, listing: ReceiptListing) -> Page[ReceiptEntry]:
    def entry(row: ReceiptRow) -> ReceiptEntry:
        reasons = orjson.loads(row.reasons)
        outline: Any = {name: reasons[name] for name in Outline.__annotations__}
        return {"id": receipt_id(row.id), "at": timestamp(row.at), **outline}  # type: ignore[typeddict-item]

    with engine.db.read() as connection:
        _, session = require_session(connection, access, listing.user_id, listing.session_id)
        statement = select(receipts).where(receipts.c.session == session.id)
        return page(connection, ReceiptRow, statement, [receipts.c.at, receipts.c.id], listing, entry)


def compare_receipts(engine: Engine, access: Access, first: str, second: str) -> Comparison:
    one, other = get_receipt(engine, access, first), get_receipt(engine, access, second)
    shared = 0
    for before, after in zip_longest(_cache_order(one), _cache_order(other), fillvalue=(None, None)):
        if before[0] is None:
            break
        if orjson.dumps(before[1]) != orjson.dumps(after[1]) or before[0] != after[0]:
            return Comparison(
                extends=False,
                shared_blocks=shared,
                broke_at=before[0],
                before=before[1],
                after=after[1],
                rebuilt=other["rebuilt"],
            )
        shared += before[0] != "model"
    return Comparison(
        extends=True, shared_blocks=shared, broke_at=None, before=None, after=None, rebuilt=other["rebuilt"]
    )


def _cache_order(receipt: Receipt) -> Iterator[tuple[str | None, Any]]:
    request = receipt["request"]
    yield "model", receipt["model"]
    parts = [(zone, request.get(zone, [])) for zone in ("tools", "system")]
    if "instructions" in request:
        parts.append(("instructions", request["instructions"]))
    zone = "input" if "input" in request else "messages"
    for number, turn in enumerate(request[zone]):
        has_blocks = "role" in turn and isinstance(turn["content"], list)
        parts.append(
            (f"{zone}.{number}.content", turn["content"]) if has_blocks else (f"{zone}.{number}", turn)
        )
    for path, blocks in parts:
        if not isinstance(blocks, list):
            yield path, blocks
            continue
        for number, block in enumerate(blocks):
            yield (
                f"{path}.{number}",
                {name: value for name, value in block.items() if name != "cache_control"},
            )

"""What did the model see? A receipt is rendered again from its layout, and checked against its digest."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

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
from foreword.store.sessions import require_session
from foreword.store.sql import among, to_json
from foreword.store.tables import lines, receipts, sessions, users
from foreword.store.users import Access, User, owned_row
from foreword.text.content import REMOVED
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
    user, row = owned_row(connection, access, ReceiptRow, receipts.c.id, parse_id(id, "rcpt"), lock=lock)
    if not within_scope(connection, access, row):
        raise NotFound("nothing has that id")
    return user, row


def within_scope(connection: Connection, access: Access, row: ReceiptRow) -> bool:
    """For a key with a scope, the session must be its own, and the prompt must have drawn on no other."""
    if not access.scope:
        return True
    scope = connection.scalar(select(sessions.c.scope).where(sessions.c.id == row.session))
    return {scope, *Layout.model_validate_json(row.layout).scopes} == {access.scope}


def get_receipt(engine: Engine, access: Access, id: str) -> Receipt:
    with engine.db.read() as connection:
        user, row = find_receipt(connection, access, id)
        session = connection.scalar(select(sessions.c.name).where(sessions.c.id == row.session))
        if session is None:
            raise NotFound("nothing has that id")
        layout = load_layout(loader := Loader(connection, user, engine.clock()), access, row)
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
        "pinned": [public_id(key) for id, key in shown if key and id in layout.shared + layout.pinned],
        "recalled": [public_id(key) for id, key in shown if key and id not in layout.shared + layout.pinned],
        "turns_left_out": max(turn_of(layout.first) - layout.summary_end, 0),
        "turns_excerpted": [turn_of(key) for key in layout.excerpted],
        **choices,
    }


def load_layout(loader: Loader, access: Access, row: ReceiptRow) -> Layout:
    """A receipt's layout, with those of its lines loaded that the key may read."""
    layout = Layout.model_validate_json(row.layout)
    loader.load_lines(layout.lines())
    if layout.collections and access.is_narrow:
        _hide_ungranted(loader, access)
    return layout


def _hide_ungranted(loader: Loader, access: Access) -> None:
    """A wider key may have put a collection into this user's prompt."""
    owners = select(lines.c.id, users.c.collection).join(users, users.c.id == lines.c.owner)
    for id, collection in loader.connection.execute(owners.where(among(lines.c.id, list(loader.lines)))):
        if collection and not access.may_read(collection):
            del loader.lines[id]


def list_receipts(engine: Engine, access: Access, listing: ReceiptListing) -> Page[ReceiptEntry]:
    with engine.db.read() as connection:
        _, session = require_session(connection, access, listing.user_id, listing.session_id)
        statement = select(receipts).where(receipts.c.session == session.id)
        return page(connection, ReceiptRow, statement, [receipts.c.at, receipts.c.id], listing, outline)


def outline(row: ReceiptRow) -> ReceiptEntry:
    reasons = orjson.loads(row.reasons)
    fields: Any = {name: reasons[name] for name in Outline.__annotations__}
    return {"id": receipt_id(row.id), "at": timestamp(row.at), **fields}  # type: ignore[typeddict-item]


class _Part(NamedTuple):
    position: tuple[int, ...]  # in the order in which the cache reads a request
    path: str
    value: Any


def compare_receipts(engine: Engine, access: Access, first: str, second: str) -> Comparison:
    one, other = get_receipt(engine, access, first), get_receipt(engine, access, second)
    # An erasure is gone from both requests, so only the receipt's own word tells that it changed the second.
    is_hidden = one["redacted"] and other["previous_id"] == first and bool(other["rebuilt"])
    shared, old, new = 0, None, None
    for before, after in zip_longest(_cache_order(one), _cache_order(other)):
        if before is None:
            break
        if not after or (before.position, to_json(before.value)) != (after.position, to_json(after.value)):
            # Where a block was added or taken out, the other request has nothing in that place.
            old = None if after and after.position < before.position else before
            new = None if after and after.position > before.position else after
            break
        if is_hidden and REMOVED in to_json(before.value):
            break
        shared += before.path != "model"
    place = old or new
    return Comparison(
        extends=not (place or is_hidden),
        shared_blocks=shared,
        broke_at=place.path if place else None,
        before=old.value if old else None,
        after=new.value if new else None,
        rebuilt=other["rebuilt"],
    )


def _cache_order(receipt: Receipt) -> Iterator[_Part]:
    request = receipt["request"]
    parts = [("model", receipt["model"]), *((zone, request.get(zone, [])) for zone in ("tools", "system"))]
    parts.append(("instructions", request.get("instructions", [])))
    zone = "input" if "input" in request else "messages"
    for number, turn in enumerate(request[zone]):
        is_tool_turn = "tool_calls" in turn or "tool_call_id" in turn  # whose other fields count too
        has_blocks = "role" in turn and isinstance(turn.get("content"), list) and not is_tool_turn
        parts.append(
            (f"{zone}.{number}.content", turn["content"]) if has_blocks else (f"{zone}.{number}", turn)
        )
    for place, (path, blocks) in enumerate(parts):
        if not isinstance(blocks, list):
            yield _Part((place, 0), path, blocks)
            continue
        for number, block in enumerate(blocks):
            bare = {name: value for name, value in block.items() if name != "cache_control"}
            yield _Part((place, number), f"{path}.{number}", bare)

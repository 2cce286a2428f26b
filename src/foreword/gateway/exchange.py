"""One request through the gateway: its history is stored and its prompt assembled, and then its reply."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import orjson
from pydantic import Field
from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.contracts.fields import Collections, Id, Request, validating
from foreword.engine import Engine
from foreword.errors import Conflict, Invalid, TooLarge
from foreword.gateway.following import Entry, Follower, Place
from foreword.gateway.marks import Marker, Turn, chains_of
from foreword.gateway.protocols import Protocol, Sent
from foreword.gateway.references import leading_to, note_ids, resolved
from foreword.ingest.shapes import Usage
from foreword.prompt.caller import ContextRequest
from foreword.prompt.context import assemble
from foreword.providers.base import Json
from foreword.store.memories import Change
from foreword.store.sessions import find_session
from foreword.store.tables import messages, sessions, turns
from foreword.store.users import Access, ensure_user, find_user

MAX_TURNS = 10_000  # in a history
ATTEMPTS = 3

_STANDING = (
    select(turns.c.tip, turns.c.message, sessions.c.next_turn)
    .outerjoin(messages, messages.c.key == turns.c.message)
    .outerjoin(sessions, sessions.c.id == messages.c.session)
    .where(turns.c.id == bindparam("id"))
)


class Chat(Request):
    """Whose chat it is, as the request's headers say."""

    user_id: Id
    session_id: Id | None = None
    collections: Collections = Field(default_factory=list)
    scope: Id | None = None


class _Asked(ContextRequest):
    adds_tools = False  # the application's loop would not know how to answer them


@dataclass(frozen=True)
class Exchange:
    """What is needed to store a reply."""

    protocol: Protocol
    user_id: str
    scope: str | None
    receipt_id: str | None
    place: Place
    prefill: Json | None
    opening: Sequence[Turn] | None  # the history, if another chat may have been taken for this one


def begin(
    engine: Engine, access: Access, chat: Chat, protocol: Protocol, body: Json, deadline: float
) -> tuple[Exchange, bytes]:
    """Gives the body to send upstream. Past the deadline, by `time.monotonic`, it begins no change."""
    marker = Marker(access.tenant, chat.user_id, _scope_of(engine, access, chat))
    sent, given, pointers = _read(marker, protocol, body)
    arguments: Json = {"system": sent.system, "tools": body.get("tools"), "model": body.get("model")}
    arguments["collections"] = chat.collections
    with validating():
        asked = _Asked(user_id=chat.user_id, session_id="not yet known", format=protocol.format, **arguments)

    for _ in range(ATTEMPTS):
        # Workers wait for the prompt, so as not to slow it. Storing the reply makes this write durable.
        with ExitStack() as later, engine.traffic.serving(access.tenant):
            with engine.db.write(durable=False, later=later) as connection:
                user = ensure_user(connection, access, chat.user_id, engine.clock())
                if time.monotonic() > deadline:  # the request has gone on, and a later one may be stored
                    raise TimeoutError
                change = Change(connection, user, engine.clock(), "gateway")
                session_id, history = chat.session_id, resolved(change, marker, given, pointers)
                if sent.follows:
                    session_id, earlier = leading_to(change, marker, sent.follows)
                    history = earlier + history
                place = Follower(change, marker).follow(history, session_id)
            if not (whole := _store_rest(engine, access, chat, marker, history, place)):
                continue
            place = whole
            context = assemble(engine, access, asked.model_copy(update={"session_id": place.session}))
            with engine.db.read() as connection:
                if not _is_unmoved(connection, place):
                    continue
            opening = history if session_id is None and not place.is_answered else None
            exchange = Exchange(
                protocol, chat.user_id, marker.scope, context["receipt_id"], place, sent.prefill, opening
            )
            return exchange, orjson.dumps(protocol.with_prompt(body, context["request"], sent))
    raise Conflict("other requests kept changing the session")


def _store_rest(
    engine: Engine, access: Access, chat: Chat, marker: Marker, history: Sequence[Turn], place: Place
) -> Place | None:
    """A long history takes several transactions, so that other writers get in between.

    It goes on past the deadline, for the next request's sake. Gives None if the session changed meanwhile.
    """
    chains = chains_of(history) if place.length < len(history) else []
    while place.length < len(history):
        engine.traffic.give_way(access.tenant)
        with engine.db.write(durable=False) as connection:
            user = find_user(connection, access, chat.user_id, lock=True)
            if user is None or not _is_unmoved(connection, place):
                return None
            change = Change(connection, user, engine.clock(), "gateway")
            place = Follower(change, marker).go_on(place, history, chains)
    return place


def _scope_of(engine: Engine, access: Access, chat: Chat) -> str | None:
    """A session that is named keeps its scope when the header is left out."""
    if chat.session_id is None:
        return chat.scope
    with engine.db.read() as connection:
        user = find_user(connection, access, chat.user_id)
        session = find_session(connection, user, chat.session_id) if user else None
    if session is None or session.is_unplaced:
        return chat.scope
    if chat.scope not in (None, session.scope):
        raise Invalid("X-Foreword-Scope: the session began outside that scope")
    return session.scope


def _read(marker: Marker, protocol: Protocol, body: Json) -> tuple[Sent, list[Turn], dict[int, str]]:
    """Also gives the request's turns, and an id for each that only points at a reply."""
    try:
        sent = protocol.read(body)
        given = marker.turns(sent.messages)
        pointers = {
            place: ids[0] for place, turn in enumerate(given) if (ids := protocol.references(turn.message))
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Invalid("history: is not in this API's format") from None
    if not 0 < len(given) <= MAX_TURNS:
        raise TooLarge(f"history: must have from 1 to {MAX_TURNS:,} turns")
    return sent, given, pointers


def _is_unmoved(connection: Connection, place: Place) -> bool:
    """Whether the prompt was made from this history, and not from that of a request which overtook it."""
    row = connection.execute(_STANDING, {"id": place.turn}).first()
    return row is not None and row.tip and row.next_turn == place.next_turn


def finish(engine: Engine, access: Access, exchange: Exchange, whole: Json) -> None:
    """Store the reply. One that is left out here is stored if the client sends it back."""
    marker, place = Marker(access.tenant, exchange.user_id, exchange.scope), exchange.place
    replies = exchange.protocol.replies(whole, exchange.prefill)
    if replies:
        usage = Usage.model_validate(replies[0].pop("usage", {}))
        metrics.count_prompt(
            usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens
        )
    if not (said := marker.turns(reply | {"id": None} for reply in replies)):
        return
    with engine.db.write() as connection:
        user = find_user(connection, access, exchange.user_id, lock=True)
        row = connection.execute(_STANDING, {"id": place.turn}).first()
        if user is None or row is None or row.message is None:  # erased or edited meanwhile
            return
        follower = Follower(Change(connection, user, engine.clock(), "gateway"), marker)
        if not row.tip:
            if exchange.opening is None:
                return
            place = follower.branch(exchange.opening)
        session = find_session(connection, user, place.session)
        assert session is not None
        again = place.replaced if exchange.opening else None
        twins = again.twins + 1 if again and again.mark == said[0].mark else 0
        chains = chains_of(said, place.chain)
        entries = [
            Entry(turn, follower.prepared(turn.message), place.length + n, chains[n], live=True, twins=twins)
            for n, turn in enumerate(said)
        ]
        end = follower.add(session, place.turn, entries)
        note_ids(follower.change, marker, exchange.protocol.ids(whole), end.turn, said[-1].mark)

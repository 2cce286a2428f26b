"""Making a session follow the history that its client has sent."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, select

from foreword.contracts.fields import validating
from foreword.forget.erasure import take_back
from foreword.gateway.alignment import Alignment, likeliest_shift
from foreword.gateway.marks import Marker, Turn, chains_of
from foreword.gateway.matching import Match, find_match, match_in
from foreword.gateway.protocols import unbound
from foreword.gateway.turns import LOOK_BACK, STEP, Noted, Original, latest_original, latest_turns, originals
from foreword.ingest.messages import Prepared, append, prepare
from foreword.ingest.shapes import Message
from foreword.providers.base import Json
from foreword.store.keys import message_key, session_range
from foreword.store.memories import Change
from foreword.store.rows import SessionRow
from foreword.store.sessions import ensure_session
from foreword.store.sql import among
from foreword.store.tables import messages, turns
from foreword.text.content import REMOVED, blanked

_INSERT = turns.insert()
_INSERT_LAST = _INSERT.returning(turns.c.id)
_SET_TIP = turns.update().where(turns.c.id == bindparam("turn"))
_NEVER_SENT = {"position": -1, "chain": 0, "live": False, "tip": False, "twins": 0}  # as for an imported turn


class Place(NamedTuple):
    """Where a history ends in its session."""

    session: str
    turn: int  # the id of its last turn's row
    next_turn: int  # the session's count of messages ever stored, by which a later change shows
    length: int  # of the history
    chain: int  # its digest
    replaced: Noted | None = None  # the reply that this history had before, if it is asked again
    is_answered: bool = False  # the history has a reply that the gateway relayed in this session


class Entry(NamedTuple):
    """A turn on its way into a session. `store.tables.Turns` explains the last four fields."""

    turn: Turn
    prepared: Prepared
    position: int
    chain: int
    live: bool
    twins: int = 0


def _step(known: int, history: Sequence[Turn]) -> range:
    """The places in the history that the next transaction stores."""
    return range(known, len(history) if len(history) - known <= STEP else known - known % STEP + STEP)


@dataclass(frozen=True)
class Follower:
    change: Change
    marker: Marker

    def follow(self, history: Sequence[Turn], session_id: str | None) -> Place:
        """Of many new turns it stores the first step. While the place is short of the end, `go_on`."""
        match = self._named(session_id, history) if session_id else find_match(self.change, history)
        place = self._apply(match or self._new(), history, in_steps=True)
        return place._replace(is_answered=bool(match and match.last_answer))

    def go_on(self, place: Place, history: Sequence[Turn], chains: Sequence[int]) -> Place:
        entries = self._entries(history, chains, _step(place.length, history), [])
        end = self.add(self._session(place.session), place.turn, entries)
        return end._replace(is_answered=place.is_answered)

    def branch(self, history: Sequence[Turn]) -> Place:
        """Store the history as a session of its own."""
        return self._apply(self._new(), history, in_steps=False)

    def add(self, session: SessionRow, after: int | None, entries: Sequence[Entry]) -> Place:
        connection = self.change.connection
        append(self.change, session.name, [entry.prepared for entry in entries], bulk=False)
        if after is not None:
            connection.execute(_SET_TIP, {"turn": after, "tip": False})
        *rows, last = [
            self._row(message_key(session.id, number), entry.turn)
            | {"position": entry.position, "chain": entry.chain, "live": entry.live, "twins": entry.twins}
            for number, entry in enumerate(entries, session.next_turn)
        ]
        if rows:
            connection.execute(_INSERT, rows)
        id = connection.execute(_INSERT_LAST, last | {"tip": True}).scalar_one()
        return Place(
            session.name, id, session.next_turn + len(entries), entries[-1].position + 1, entries[-1].chain
        )

    def prepared(self, message: Json, at: datetime | None = None) -> Prepared:
        with validating("history"):
            return prepare(
                "history",
                Message.model_validate(message | {"at": at}),
                self.change.now,
                self.change.user.policy.masking,
            )

    def _row(self, message: int, turn: Turn) -> Json:
        row = {"tenant": self.change.user.tenant, "message": message, "mark": turn.mark}
        return row | _NEVER_SENT | {"is_reply": turn.is_reply}

    def _session(self, name: str) -> SessionRow:
        return ensure_session(
            self.change.connection, self.change.user, name, self.change.now, self.marker.scope
        )

    def _new(self) -> Match:
        return Match(self._session(f"chat_{secrets.token_hex(8)}"), [], Alignment(0, 0))

    def _named(self, session_id: str, history: Sequence[Turn]) -> Match:
        session, count = self._session(session_id), len(history) + LOOK_BACK
        stored = latest_turns(self.change.connection, session.id, count)
        if session.next_turn and not stored:
            self._adopt(session, history, count)
            stored = latest_turns(self.change.connection, session.id, count)
        return match_in(self.change, session, stored, history)

    def _adopt(self, session: SessionRow, history: Sequence[Turn], count: int) -> None:
        """Note the turns of a session that was imported, or begun through the API."""
        spoken = messages.c.key.between(*session_range(session.id)) & (messages.c.step != "system")
        latest = select(*messages.c["key", "role", "content", "digest"]).where(spoken)
        latest, found = latest.order_by(messages.c.key.desc()).limit(count), []
        for row in reversed(self.change.connection.execute(latest).all()):
            if turn := self.marker.turn({"role": row.role, "content": orjson.loads(row.content)}):
                found.append((row.key, turn, row.digest is None or REMOVED in row.content))
        if not found:
            return
        shift = likeliest_shift([turn.mark for _, turn, _ in found], [turn.mark for turn in history])
        resent = dict(enumerate(history[:-1], shift))
        # What was erased left no mark, so it takes that of the turn which the history has in its place.
        rows = [
            self._row(key, resent.get(place, turn) if forgotten else turn)
            for place, (key, turn, forgotten) in enumerate(found)
        ]
        self.change.connection.execute(_INSERT, rows)

    def _apply(self, match: Match, history: Sequence[Turn], *, in_steps: bool) -> Place:
        session, kept, replaced = match.session, match.stored[: match.alignment.kept], match.replaced
        before = (
            originals(self.change.connection, replaced[0].message, replaced[-1].message) if replaced else []
        )
        chains, known = chains_of(history), match.alignment.known
        # A rewind is done at once, since only the turns that it removes say what was cut from them.
        places = _step(known, history) if in_steps and not replaced else range(known, len(history))
        entries = self._entries(history, chains, places, before)
        if replaced:
            # The rows of what was erased stay, in case the client goes back to those turns.
            intact = [original.id for original in before if original.is_intact(self.marker)]
            self.change.connection.execute(turns.delete().where(among(turns.c.id, intact)))
            take_back(self.change, session, replaced[0].message, keep=False)
        if entries:
            return self.add(session, kept[-1].id if kept else None, entries)
        self.change.connection.execute(_SET_TIP, {"turn": kept[-1].id, "tip": True})
        return Place(
            session.name,
            kept[-1].id,
            session.next_turn,
            len(history),
            chains[-1],
            replaced[0] if replaced else None,
        )

    def _entries(
        self, history: Sequence[Turn], chains: Sequence[int], places: range, replaced: Sequence[Original]
    ) -> list[Entry]:
        """The turns at these places, less whatever of them was erased or forgotten before."""
        last = len(history) - 1
        earlier = {place: latest_original(self.change.connection, history[place].mark) for place in places}
        # Words are not resent just for being the same: every chat of an application may begin with them.
        repeats = bool(last) and (same := earlier.get(last)) is not None and same.chain == chains[last]
        is_part = len(places) < len(history)
        resends = is_part or repeats or any(each and each.live for at, each in earlier.items() if at < last)
        moved = {original.mark: original for original in replaced}
        entries = []
        for place, original in earlier.items():
            turn, own = history[place], moved.get(history[place].mark)
            is_resent = resends if place < last else repeats
            original = (own or original) if is_resent or turn.is_pointer else None
            prepared = self._as_left(turn, original, own.at if own and is_resent else None)
            was_live = original is not None and original.live and (own is not None or original.is_erased)
            entries.append(Entry(turn, prepared, place, chains[place], was_live or place == last))
        return entries

    def _as_left(self, turn: Turn, original: Original | None, at: datetime | None) -> Prepared:
        message = turn.message
        if original and original.is_erased:
            empty = self.prepared({"role": message["role"], "content": blanked(message["content"])}, at)
            return replace(
                empty, row=empty.row | {"digest": None, "chars": 0}, passages=[], has_user_words=False
            )
        if original and (turn.is_pointer or not original.is_intact(self.marker)):
            message = original.message
        return self.prepared(message | {"content": unbound(message["content"])}, at)

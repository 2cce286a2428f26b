"""The Responses API lets a request point at an earlier reply, or at its items, by id."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from foreword.errors import NotFound
from foreword.gateway.marks import Marker, Turn
from foreword.gateway.turns import LOOK_BACK, latest_turns
from foreword.store.memories import Change
from foreword.store.sql import among, upsert
from foreword.store.tables import aliases, messages, sessions, turns

_MARKS = select(aliases.c.digest, aliases.c.mark).where(among(aliases.c.digest, "digests"))
_PLACE = (
    select(turns.c.message, sessions.c.id, sessions.c.name)
    .select_from(aliases.join(turns).join(messages).join(sessions))
    .where(aliases.c.digest == bindparam("digest"), sessions.c.owner == bindparam("owner"))
)


def note_ids(change: Change, marker: Marker, ids: Sequence[str], turn: int, mark: int) -> None:
    if ids:
        row = {"tenant": change.user.tenant, "turn": turn, "mark": mark}
        rows = [row | {"digest": marker.of(id.encode())} for id in ids]
        change.connection.execute(upsert(change.connection, aliases).on_conflict_do_nothing(), rows)


def resolved(change: Change, marker: Marker, history: Sequence[Turn], ids: dict[int, str]) -> list[Turn]:
    """`ids` has one for each place at which the history points. An unknown one stays a pointer."""
    digests = {place: marker.of(id.encode()) for place, id in ids.items()}
    marks = dict(change.connection.execute(_MARKS, {"digests": list(digests.values())}).all()) if ids else {}
    return [
        turn._replace(mark=marks[digests[place]], is_pointer=True) if digests.get(place) in marks else turn
        for place, turn in enumerate(history)
    ]


def leading_to(change: Change, marker: Marker, id: str) -> tuple[str, list[Turn]]:
    """The session that has this response, and its turns up to it."""
    connection = change.connection
    found = connection.execute(_PLACE, {"digest": marker.of(id.encode()), "owner": change.user.id}).first()
    stored = latest_turns(connection, found.id, LOOK_BACK) if found else []
    if not (found and stored and stored[0].message <= found.message):
        raise NotFound("previous_response_id: names no reply that is stored")
    earlier = (noted for noted in stored if noted.message <= found.message)
    return found.name, [Turn(noted.mark, noted.is_reply, {}, is_pointer=True) for noted in earlier]

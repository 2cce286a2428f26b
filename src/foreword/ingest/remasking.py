"""Masking what was derived from messages earlier: by an older version, elsewhere, or under another policy.

`users.mask_after` is the cursor. A job moves it along, and a read that comes first finishes the user itself.
Lines that old receipts name are left as they are, and marked so that no later prompt keeps them.
"""

import time
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from typing import Any

import orjson
from sqlalchemy import Column, ColumnElement, Connection, bindparam, select

from foreword.consolidate.summary import load_summary, save_summary
from foreword.engine import Engine
from foreword.ingest.masking import Voice, Watch, secrets_in, voices
from foreword.queue.outcome import TURN_SECONDS, Item, Outcome
from foreword.store import tables
from foreword.store.keys import message_of, session_of, turn_of, turn_range
from foreword.store.lines import observation_of
from foreword.store.memories import Change
from foreword.store.owners import find_collection
from foreword.store.payloads import MaskStored
from foreword.store.rows import LineRow, MemoryRow, SessionRow
from foreword.store.sql import among, fetch, to_json
from foreword.store.tables import evidence, lines, memories, messages, proposals, sessions, users
from foreword.store.users import Access, User, find_user, revise, user_by_id
from foreword.text.secrets import Masking, echoes, masked, merged

BATCH_MESSAGES = 500
BATCH_CHARS = 500_000
BATCH_FOUND = 50  # messages with secrets, which are what the user's lock is held for

_NEXT = (
    select(messages.c.key, messages.c.chars)
    .where(messages.c.owner == bindparam("owner"), messages.c.key > bindparam("after"))
    .order_by(messages.c.key)
)


@dataclass(frozen=True)
class _Found:
    """A message that holds secrets, or repeats them."""

    said: list[Voice]
    secrets: list[str]
    masking: Masking

    def mask(self, words: str) -> str:
        """By their place in the message where they have one, since a passage may hold half of a key."""
        for voice in self.said:
            if (at := voice.text.find(words)) >= 0:
                end, first = at + len(words), max(bisect_left(voice.spans, (at,)) - 1, 0)
                near = voice.spans[first : bisect_left(voice.spans, (end,))]
                return masked(words, [(max(a, at) - at, min(b, end) - at) for a, b in near if b > at])
        return masked(words, merged(self.masking.spans(words) + echoes(words, self.secrets)))


def find_masked(engine: Engine, connection: Connection, access: Access, name: str) -> User | None:
    """`find_user` for a read that shows memories. Never call it inside a transaction."""
    return once_masked(engine, connection, find_user(connection, access, name))


def find_collections(
    engine: Engine, connection: Connection, access: Access, names: Iterable[str]
) -> list[User]:
    """Those that exist, ready to be read, in an order that does not depend on the request."""
    found = [find_collection(connection, access, name) for name in sorted(set(names))]
    return [ready for each in found if (ready := once_masked(engine, connection, each))]


def once_masked(engine: Engine, connection: Connection, user: User | None) -> User | None:
    if user and user.mask_after is not None:
        finish_masking(engine, user.id)
        return user_by_id(connection, user.id)
    return user


def finish_masking(engine: Engine, owner: int) -> None:
    while _mask_batch(engine, owner):
        pass


def mask_stored(engine: Engine, item: Item[MaskStored]) -> Outcome:
    waiting = select(users.c.id).where(users.c.tenant == item.tenant, users.c.mask_after.is_not(None))
    until = time.monotonic() + TURN_SECONDS
    while time.monotonic() < until:
        with engine.db.read() as connection:
            if (owner := connection.scalar(waiting.limit(1))) is None:
                return Outcome()
        _mask_batch(engine, owner)
    return Outcome(more=item.payload)


def _mask_batch(engine: Engine, owner: int) -> bool:
    """False if nothing was left to do."""
    with engine.db.read() as connection:
        user = user_by_id(connection, owner)
        if user is None or user.mask_after is None:
            return False
        found, watches, last = _search(connection, user)
        rest = [] if last else _changed_texts(connection, user)
        passages = [] if last else _unmasked_passages(connection, user)
    with engine.db.write(durable=False) as connection:
        current = user_by_id(connection, owner, lock=True)
        if current is None or current.mask_after != user.mask_after:
            return True
        change = Change(connection, current, engine.clock(), "mask")
        for session, watch in watches.items():
            connection.execute(sessions.update().filter_by(id=session).values(secret_turns=watch.stored()))
        for key, message in found.items():
            _mask_derived(change, key, message)
        for session in {session_of(key) for key in found}:
            _mask_summary(change, session, found)
        for row in change.rows(passages):
            mask = current.policy.masking.mask
            change.update(row, "masked", text=mask(row.text), section=row.section and mask(row.section))
        connection.execute(
            tables.events.update().where(among(tables.events.c.memory, passages)).values(text=None)
        )
        for statement in rest:
            connection.execute(statement)
        connection.execute(users.update().filter_by(id=owner).values(mask_after=last))
    return True


def _search(connection: Connection, user: User) -> tuple[dict[int, _Found], dict[int, Watch], int | None]:
    """The next messages that have secrets, their sessions' watches, and the last key that was read."""
    masking, cursor = user.policy.masking, {"owner": user.id, "after": user.mask_after}
    sizes = connection.execute(_NEXT.limit(BATCH_MESSAGES), cursor).all() if masking.enabled else []
    fitting = bisect_left(list(accumulate(chars for _, chars in sizes)), BATCH_CHARS) + 1
    keys = [key for key, _ in sizes[:fitting]]
    wanted = select(*messages.c["key", "role", "content"]).where(among(messages.c.key, keys))
    rows = connection.execute(wanted.order_by(messages.c.key)).all()
    held = select(sessions).where(among(sessions.c.id, [session_of(key) for key in keys]))
    by_id = {session.id: session for session in fetch(connection, SessionRow, held)}
    found: dict[int, _Found] = {}
    watches: dict[int, Watch] = {}
    for session, group in groupby(rows, lambda row: session_of(row.key)):
        watch = None
        for key, role, content in group if session in by_id else ():
            watch = watch or Watch(connection, by_id[session], turn_of(key), masking)
            said = voices(role, orjson.loads(content), masking)
            watch.add(turn_of(key), secrets_in(said))
            said = [v._replace(spans=merged(v.spans + echoes(v.text, watch.secrets))) for v in said]
            if any(voice.spans for voice in said):
                found[key], watches[session] = _Found(said, watch.secrets, masking), watch
                if len(found) == BATCH_FOUND:
                    return found, watches, key
    return found, watches, keys[-1] if keys else None


def _mask_derived(change: Change, key: int, message: _Found) -> None:
    connection = change.connection
    own = connection.scalars(select(memories.c.key).where(memories.c.key.between(*turn_range(key)))).all()
    cited = connection.scalars(select(evidence.c.memory).where(evidence.c.message == key)).all()
    derived: Sequence[MemoryRow] = change.rows([*own, *cited])
    for memory in derived:
        text, quote = message.mask(memory.text), memory.quote and message.mask(memory.quote)
        if memory.role != "app" and (text, quote) != (memory.text, memory.quote):
            change.update(memory, "masked", text=text, quote=quote)
    theirs = [memory.key for memory in derived if memory.role != "app" or message_of(memory.key) == key]
    _rewrite(connection, tables.events.c.text, among(tables.events.c.memory, theirs), message)
    _rewrite(connection, evidence.c.quote, evidence.c.message == key, message)
    for id, stored in connection.execute(select(*proposals.c["id", "body"]).filter_by(message=key)).all():
        body = {n: message.mask(v) if n in ("text", "quote") else v for n, v in orjson.loads(stored).items()}
        connection.execute(proposals.update().filter_by(id=id).values(body=to_json(body)))


def _rewrite(
    connection: Connection, column: Column[Any], chosen: ColumnElement[bool], message: _Found
) -> None:
    key = column.table.primary_key.columns
    for text, *id in connection.execute(select(column, *key).where(chosen, column.is_not(None))).all():
        if (safe := message.mask(text)) != text:
            row = (part == value for part, value in zip(key, id, strict=True))
            connection.execute(column.table.update().where(*row).values({column: safe}))


def _mask_summary(change: Change, session_id: int, found: dict[int, _Found]) -> None:
    def safe(text: str, cites: Sequence[int]) -> str:
        for key in cites:
            text = found[key].mask(text) if key in found else text
        return text

    connection = change.connection
    observed = select(lines).where(lines.c.session == session_id, lines.c.observation.is_not(None))
    every = {row.id: observation_of(row) for row in fetch(connection, LineRow, observed)}
    if stale := [id for id, each in every.items() if safe(each.text, each.cites) != each.text]:
        # An observation has no version, so with one it counts as changed, like an edited memory's line.
        connection.execute(lines.update().where(among(lines.c.id, stale)).values(version=0))
        [session] = fetch(connection, SessionRow, select(sessions).filter_by(id=session_id))
        summary = [
            replace(each, text=safe(each.text, each.cites)) for each in load_summary(connection, session)
        ]
        save_summary(change, session_id, summary)
        revise(connection, change.user)


def _unmasked_passages(connection: Connection, user: User) -> list[int]:
    """Of documents, which have no message to be found through."""
    held = select(*memories.c["key", "text", "section"]).filter_by(owner=user.id)
    rows = connection.execute(held.where(memories.c.document.is_not(None)))
    return [
        key for key, *texts in rows if any(text and user.policy.masking.mask(text) != text for text in texts)
    ]


def _changed_texts(connection: Connection, user: User) -> list[Any]:
    """Statements for what names no message: verdicts' queries, and entities that a model named."""
    mask, verdicts, entities = user.policy.masking.mask, tables.verdicts, tables.entities
    queries = connection.scalars(select(verdicts.c.query).filter_by(owner=user.id).distinct()).all()
    named = connection.execute(select(*entities.c["id", "name"]).filter_by(owner=user.id, curated=False))
    return [
        *(entities.delete().filter_by(id=id) for id, name in named if mask(name) != name),
        *(
            verdicts.update().filter_by(owner=user.id, query=query).values(query=safe)
            for query in queries
            if (safe := mask(query)) != query
        ),
    ]

"""Names for messages and memories that mean the same in every store, where their keys do not.

A memory is `SESSION/MESSAGE/PART`. One that has no message is `app/HEX`, or `stray/HEX` if its message is
gone. HEX is its key under a mask of the tenant and the user. So a copy gets a key of its own, gives the
same name again, and is recognised when it is imported twice.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, NamedTuple
from urllib.parse import quote, unquote

from pydantic import Field
from sqlalchemy import Connection, bindparam, select, union

from foreword.contracts.fields import MAX_MESSAGES
from foreword.contracts.replies import Source
from foreword.store.keys import is_loose, masked, memory_key, message_of, part_of, unmasked
from foreword.store.sql import among, fetch
from foreword.store.tables import events, memories, messages, sessions
from foreword.store.users import User
from foreword.text.digests import digest

_PART = "(?:[0-9]{1,3}|[1-3][0-9]{3}|40[0-8][0-9]|409[0-5])"
_QUOTED = "(?:[A-Za-z0-9_.~:-]|%[0-9A-F][1-9A-F]|%[1-9A-F]0)+"
MEMORY_NAME = f"^(?:app/[0-3][0-9a-f]{{15}}|stray/[01][0-9a-f]{{15}}|{_QUOTED}/{_QUOTED}/{_PART})$"
MemoryName = Annotated[str, Field(max_length=8_192, pattern=MEMORY_NAME)]

Cited = tuple[str, str]  # a session's id and a message's


class FoundMessage(NamedTuple):
    name: str
    key: int
    digest: str | None


_SOURCES = (
    select(messages.c.key, sessions.c.name, messages.c.name)
    .join_from(messages, sessions, sessions.c.id == messages.c.session)
    .where(among(messages.c.key, "keys"))
)
_MESSAGES = (
    select(*messages.c["name", "key", "digest"])
    .join_from(messages, sessions, sessions.c.id == messages.c.session)
    .where(sessions.c.owner == bindparam("owner"), sessions.c.name == bindparam("session"))
    .where(messages.c.name.in_(bindparam("names", expanding=True)))
)
_OWNERS = union(
    select(memories.c.key, memories.c.owner).where(among(memories.c.key, "keys")),
    select(events.c.memory, events.c.owner).where(among(events.c.memory, "logged")),
)


def sources_of(connection: Connection, keys: Iterable[int]) -> dict[int, Source]:
    found = connection.execute(_SOURCES, {"keys": list(set(keys))})
    return {key: Source(session_id=session, message_id=message) for key, session, message in found}


def names_of(connection: Connection, user: User, keys: Iterable[int | None]) -> dict[int, str]:
    wanted = {key for key in keys if key is not None}
    sources, mask, names = sources_of(connection, map(message_of, wanted)), _mask(user), {}
    for key in wanted:
        if source := sources.get(message_of(key)):
            session, message = quote(source["session_id"], ":"), quote(source["message_id"], ":")
            names[key] = f"{session}/{message}/{part_of(key)}"
        else:
            names[key] = f"{'app' if is_loose(key) else 'stray'}/{masked(key, mask):016x}"
    return names


def find_messages(connection: Connection, user: User, cited: Iterable[Cited]) -> dict[Cited, FoundMessage]:
    found: dict[Cited, FoundMessage] = {}
    wanted = defaultdict(list)
    for session, message in set(cited):
        wanted[session].append(message)
    for session, names in wanted.items():
        for start in range(0, len(names), MAX_MESSAGES):
            values = {"owner": user.id, "session": session, "names": names[start : start + MAX_MESSAGES]}
            found |= {(session, row.name): row for row in fetch(connection, FoundMessage, _MESSAGES, values)}
    return found


def keys_of(connection: Connection, user: User, names: Iterable[str | None]) -> dict[str, int]:
    """The key that each memory has or would have here. None is ever another user's."""
    split = {name: [*map(unquote, name.split("/"))] for name in names if name}
    placed = {name: (parts[0], parts[1]) for name, parts in split.items() if len(parts) == 3}
    found = find_messages(connection, user, placed.values())
    keys = {
        name: memory_key(found[cited].key, int(split[name][2]))
        for name, cited in placed.items()
        if cited in found
    }

    mask = _mask(user)
    choices = {  # a stray memory that was exported from this very store keeps its original key
        name: unmasked(int(parts[1], 16), mask, loose=parts[0] == "app")
        for name, parts in split.items()
        if name not in placed
    }
    owners = owners_of(connection, [key for options in choices.values() for key in options])
    with_message = sources_of(connection, map(message_of, owners))
    for name, (first, *others) in choices.items():
        is_same = owners.get(first) == user.id and message_of(first) not in with_message
        key = others[0] if others and not is_same else first
        if owners.get(key, user.id) == user.id:
            keys[name] = key
    return keys


def owners_of(connection: Connection, keys: list[int]) -> dict[int, int]:
    """Of the keys that a memory has, or had before it was deleted."""
    return dict(connection.execute(_OWNERS, {"keys": keys, "logged": keys}).all()) if keys else {}


def _mask(user: User) -> int:
    return int(digest("names", user.tenant, user.name), 16)

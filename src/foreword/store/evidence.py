"""The user's own words behind a fact."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from foreword.store.keys import is_loose
from foreword.store.memories import Change
from foreword.store.rows import MemoryRow
from foreword.store.sql import fetch, to_json
from foreword.store.tables import evidence, memories, messages, sessions

SOURCES_SHOWN = 20


class _Citation(NamedTuple):
    session_id: str
    name: str
    at: datetime
    quote: str


def refresh_sources(change: Change, fact: MemoryRow) -> MemoryRow:
    """Bring a fact's sources, and the words that it quotes, into line with its evidence."""
    cited = fetch(
        change.connection,
        _Citation,
        select(sessions.c.name.label("session_id"), messages.c.name, messages.c.at, evidence.c.quote)
        .join_from(evidence, messages, messages.c.key == evidence.c.message)
        .join(sessions, sessions.c.id == messages.c.session)
        .where(evidence.c.memory == fact.key)
        .order_by(messages.c.at, messages.c.key),
    )
    if cited and fact.role != "app" and all(row.quote != (fact.quote or fact.text) for row in cited):
        fact = change.update(fact, "requoted", text=cited[0].quote, quote=None, at=cited[0].at)
    # A message that repeats the application's memory word for word is not listed as its source.
    # Its evidence row stays, so that replacing or deleting the memory still reaches that message.
    distinct: dict[tuple[str, str], _Citation] = {}
    for row in cited:
        if not is_loose(fact.key) or row.quote != fact.text:
            distinct.setdefault((row.session_id, row.quote), row)
    sources = [{"session_id": row.session_id, "message_id": row.name} for row in distinct.values()]
    shown = to_json(sources[:SOURCES_SHOWN])
    update = memories.update().where(memories.c.key == fact.key).values(sources=shown)
    return fetch(change.connection, MemoryRow, update.returning(memories))[0]

"""Removing memories and messages together with every copy and consequence of them."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Select, bindparam, exists, or_, select

from foreword.consolidate.summary import forget_observations, recount
from foreword.forget.purge import queue_purge
from foreword.store.evidence import refresh_sources
from foreword.store.keys import (
    IS_PASSAGE_OF_MESSAGE,
    is_loose,
    message_of,
    public_id,
    session_of,
    session_range,
)
from foreword.store.memories import Change
from foreword.store.payloads import PurgeMemories
from foreword.store.rows import EvidenceRow, MemoryRow, MessageRow
from foreword.store.sql import among, fetch, to_json
from foreword.store.tables import (
    edges,
    entities,
    events,
    evidence,
    lines,
    memories,
    messages,
    proposals,
    verdicts,
)
from foreword.store.users import revise, user_by_id
from foreword.text.content import (
    Content,
    blanked,
    blocks_of,
    content_tokens,
    is_citable,
    spoken,
    uncited,
    unquoted,
)

_PUBLIC_ID = re.compile(r"(?:mem|edge|ent)_[0-9a-f]{16}")
_WITHDRAW = evidence.delete().where(
    evidence.c.memory == bindparam("fact"), evidence.c.message == bindparam("cited")
)


def remove_memories(
    change: Change, removed: Sequence[MemoryRow], action: str, *, restore_replaced: bool = False
) -> None:
    """With `restore_replaced`, the memories that these had replaced become current again."""
    if not removed:
        return
    connection, keys = change.connection, [memory.key for memory in removed]
    relink(change, {memory.key: memory for memory in removed}, restore_replaced)
    forget_copies(change, keys)
    change.record(keys, action)
    connection.execute(memories.delete().where(among(memories.c.key, keys)))
    said = [memory for memory in removed if memory.form == "passage" and not memory.document]
    forget_observations(change, {message_of(memory.key) for memory in said})
    queue_purge(change, PurgeMemories(keys=keys))


def forget_copies(change: Change, keys: Sequence[int]) -> None:
    """Delete these memories' earlier wordings: in events, in prompts, and in what the tools returned."""
    connection = change.connection
    connection.execute(events.update().where(among(events.c.memory, keys)).values(text=None))
    connection.execute(lines.delete().where(among(lines.c.memory, keys)))
    forget_quotes(change, [public_id(key) for key in keys])


def forget_quotes(change: Change, ids: Sequence[str]) -> None:
    """Empty the stored tool results that name any of these public ids."""
    connection, wanted, touched = change.connection, set(ids), set()
    quoting = select(messages).where(messages.c.quotes_memory.is_not(None))
    if collection := change.user.collection:  # any user's may, and each entry names its collection
        quoting = quoting.where(messages.c.content.contains(collection, autoescape=True))
        readers = _lock_readers(change, quoting.filter_by(tenant=change.user.tenant), wanted)
    else:
        readers = [change.user.id]
    for message in fetch(connection, MessageRow, quoting.where(among(messages.c.owner, readers))):
        if not wanted.isdisjoint(_PUBLIC_ID.findall(message.content)):
            _rewrite(change, message, unquoted(orjson.loads(message.content)))
            touched.add(message.session)
    for session in touched:
        recount(connection, session)
    revise(connection, change.user)


def _lock_readers(change: Change, quoting: Select[*tuple[Any, ...]], ids: set[str]) -> list[int]:
    """The users who hold any of these ids. A prompt of theirs that is under way is then void."""
    held = change.connection.execute(quoting.with_only_columns(messages.c.owner, messages.c.content))
    owners = sorted({owner for owner, content in held if not ids.isdisjoint(_PUBLIC_ID.findall(content))})
    for owner in owners:
        if reader := user_by_id(change.connection, owner, lock=True):
            revise(change.connection, reader)
    return owners


def relink(change: Change, removed: dict[int, MemoryRow], restore_replaced: bool) -> None:
    """Point the memories that these had replaced at the next successor that remains, if any."""
    replaced = select(memories).where(among(memories.c.replaced_by, list(removed)))
    for older in fetch(change.connection, MemoryRow, replaced):
        if older.key in removed:
            continue
        successor = older.replaced_by
        while successor in removed:
            until, successor = removed[successor].valid_until, removed[successor].replaced_by
        if restore_replaced and until is None and older.status == "outdated":
            change.update(older, "restored", status="current", replaced_by=None, valid_until=None)
        else:
            relinked = {
                "replaced_by": successor,
                "valid_until": until if restore_replaced else older.valid_until,
            }
            change.connection.execute(memories.update().where(memories.c.key == older.key).values(relinked))


def withdraw_evidence(change: Change, cited: Sequence[EvidenceRow], action: str) -> int:
    """Take rows of evidence away. A fact with none left goes too. Gives how many went."""
    connection = change.connection
    if not cited:
        return 0
    connection.execute(_WITHDRAW, [{"fact": row.memory, "cited": row.message} for row in cited])
    facts = change.rows(list({row.memory for row in cited}))
    supported = set(
        connection.scalars(select(evidence.c.memory).where(among(evidence.c.memory, [f.key for f in facts])))
    )
    unfounded = [fact for fact in facts if fact.key not in supported and not is_loose(fact.key)]
    if standing := [fact for fact in facts if fact.key in supported or is_loose(fact.key)]:
        sent = select(messages.c.meta).where(among(messages.c.key, [row.message for row in cited]))
        taken = set(connection.scalars(sent))
        for fact in standing:
            if fact.meta in taken and not is_loose(fact.key):  # it came with the message
                fact = change.update(fact, None, meta="{}")
            refresh_sources(change, fact)
        forget_copies(change, [fact.key for fact in standing])
    remove_memories(change, unfounded, action, restore_replaced=True)
    return len(unfounded)


def remove_derived(change: Change, keys: Sequence[int], action: str) -> int:
    """Remove all that came from these messages. Gives how many memories that was."""
    connection = change.connection
    cited = fetch(connection, EvidenceRow, select(evidence).where(among(evidence.c.message, keys)))
    facts = withdraw_evidence(change, cited, action)
    passages = fetch(
        connection,
        MemoryRow,
        select(memories).join(messages, IS_PASSAGE_OF_MESSAGE).where(among(messages.c.key, keys)),
    )
    remove_memories(change, passages, action, restore_replaced=True)
    forget_observations(change, set(keys))
    drop_conclusions(change, keys)
    return facts + len(passages)


def drop_conclusions(change: Change, keys: Collection[int]) -> None:
    """Delete the proposals and edges that rest on these messages, and the queries that may repeat them."""
    connection, owner, listed = change.connection, change.user.id, list(keys)
    connection.execute(proposals.delete().where(among(proposals.c.message, listed)))
    remove_edges(change, among(edges.c.message, listed))
    asked_there = or_(
        among(verdicts.c.session, list({session_of(key) for key in keys})), verdicts.c.session.is_(None)
    )
    connection.execute(verdicts.delete().where(verdicts.c.owner == owner, asked_there))
    revise(connection, change.user)


def remove_edges(change: Change, chosen: ColumnElement[bool]) -> None:
    """Delete edges, and then the entities that are left with no edge, unless the application wrote them."""
    connection = change.connection
    if removed := connection.scalars(edges.delete().where(chosen).returning(edges.c.id)).all():
        linked = exists().where(or_(edges.c.source == entities.c.id, edges.c.target == entities.c.id))
        bare = entities.delete().where(entities.c.owner == change.user.id, ~entities.c.curated, ~linked)
        named = connection.scalars(bare.returning(entities.c.id)).all()
        forget_quotes(
            change, [public_id(id, "edge") for id in removed] + [public_id(id, "ent") for id in named]
        )


def blank_messages(change: Change, keys: Sequence[int]) -> None:
    """Keep each turn's place and structure, and none of its words."""
    if not keys:
        return
    rows = fetch(change.connection, MessageRow, select(messages).where(among(messages.c.key, keys)))
    for message in rows:
        _replace_content(
            change,
            message,
            blanked(orjson.loads(message.content)),
            speaker=None,
            digest=None,
            chars=0,
            meta=None,
        )
    _drop_citations(change, rows)
    drop_conclusions(change, keys)
    for session in {session_of(key) for key in keys}:
        recount(change.connection, session)
    queue_purge(change)


def rewrite_message(change: Change, message: MessageRow, content: Content) -> None:
    _rewrite(change, message, content)
    _drop_citations(change, [message])
    recount(change.connection, message.session)


def _drop_citations(change: Change, removed: Sequence[MessageRow]) -> None:
    """A citation quotes its source and counts from the first, so none can follow a source that is gone."""
    sources = sorted((row.key for row in removed if is_citable(orjson.loads(row.content))), reverse=True)
    for session, first in {session_of(key): key for key in sources}.items():
        later = messages.c.key.between(first, session_range(session)[1]), messages.c.step == "reply"
        for reply in fetch(change.connection, MessageRow, select(messages).where(*later)):
            blocks = blocks_of(orjson.loads(reply.content))
            if uncited(blocks) != blocks:
                _replace_content(change, reply, uncited(blocks))


def _rewrite(change: Change, message: MessageRow, content: Content) -> None:
    _replace_content(
        change, message, content, chars=sum(len(text) for _, text in spoken(message.role, content))
    )


def _replace_content(change: Change, message: MessageRow, content: Content, **values: object) -> None:
    values |= {"content": to_json(content), "tokens": content_tokens(content)}
    change.connection.execute(messages.update().where(messages.c.key == message.key).values(values))

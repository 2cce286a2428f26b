"""Cutting a statement's words out of the passages and messages that hold or echo them."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import orjson
from sqlalchemy import ColumnElement, Connection, select

from foreword.consolidate.summary import forget_observations
from foreword.forget.echoes import Copy
from foreword.forget.purge import queue_purge
from foreword.forget.removal import forget_copies, remove_memories, rewrite_message
from foreword.language.wording import echoing
from foreword.store.keys import REPLY_TURNS, message_of, passage_range, turn_range
from foreword.store.memories import Change
from foreword.store.retention import Horizon
from foreword.store.rows import EvidenceRow, MemoryRow, MessageRow
from foreword.store.sql import among, fetch, to_json
from foreword.store.tables import evidence, memories, messages, proposals
from foreword.store.users import User
from foreword.text.content import REMOVED, Content, blanked, blocks_of, rewritten, said, unquoted
from foreword.text.credentials import MASK


def cut_from_passages(change: Change, copies: Sequence[Copy], action: str) -> set[int]:
    """A passage that says nothing else goes. Gives the keys of their messages."""
    emptied = [copy.passage for copy in copies if not copy.rest]
    if shortened := [copy for copy in copies if copy.rest]:
        for copy in shortened:
            change.update(copy.passage, "cut", text=copy.rest)
        forget_copies(change, [copy.passage.key for copy in shortened])
    remove_memories(change, emptied, action)
    touched = {message_of(copy.passage.key) for copy in copies}
    change.connection.execute(proposals.delete().where(among(proposals.c.message, list(touched))))
    forget_observations(change, touched)
    queue_purge(change)
    return touched


def cut_from_transcript(change: Change, fact: MemoryRow) -> set[int]:
    """From the messages that said it, and the replies to them. Gives their keys."""
    cuts = list(_in_transcript(change.connection, evidence.c.memory == fact.key))
    for key, words in cuts:
        cut_from_message(change, key, words)
    return {key for key, _ in cuts}


def without_expired(
    connection: Connection, user: User, horizon: Horizon, contents: dict[int, Content]
) -> dict[int, Content]:
    """Messages by key, as the expiry job will leave them: without the statements that have expired."""
    if not contents or not horizon.may_hide(connection, user, shared=True):
        return contents
    quoting = horizon.quoting_expired(connection, list(contents))
    shown = {key: unquoted(content) if key in quoting else content for key, content in contents.items()}
    expired = select(memories.c.key).where(memories.c.owner == user.id, memories.c.expires_at <= horizon.now)
    near = evidence.c.message.between(turn_range(min(contents), before=REPLY_TURNS)[0], max(contents))
    for key, words in _in_transcript(connection, evidence.c.memory.in_(expired) & near):
        if key in shown:
            shown[key] = _without(user, shown[key], words)
    return shown


def _in_transcript(connection: Connection, chosen: ColumnElement[bool]) -> Iterator[tuple[int, str]]:
    """For these rows of evidence, each message that says or echoes the quote, with its words for it."""
    for cited in fetch(connection, EvidenceRow, select(evidence).where(chosen)):
        yield cited.message, cited.quote
        span = messages.c.key.between(*turn_range(cited.message, after=REPLY_TURNS))
        after = fetch(connection, MessageRow, select(messages).where(span).order_by(messages.c.key))[1:]
        for reply in takewhile(lambda message: message.step != "request", after):
            text = said(orjson.loads(reply.content)) if reply.step == "reply" else ""
            echoes = [cited.quote] if cited.quote in text else echoing(text, cited.quote)
            yield from ((reply.key, words) for words in echoes)


def _without(user: User, content: Content, words: str) -> Content:
    return rewritten(content, lambda text: text.replace(user.policy.masking.original(words, text), REMOVED))


def cut_from_message(change: Change, key: int, words: str, *, whole_passage: bool = False) -> None:
    """Cut words out of a stored message. Call it after cutting them from the message's passages.

    Where no clean cut is possible, the text of the remaining passages replaces the message's own.
    """
    message = fetch(change.connection, MessageRow, select(messages).where(messages.c.key == key))[0]
    before = orjson.loads(message.content)
    content = _without(change.user, before, words)
    # A passage may have been edited, or span blocks; and tool calls, documents and thinking are not cut.
    missed = content == before and (whole_passage or (MASK in words and REMOVED not in message.content))
    if missed or to_json(words)[1:-1] in to_json(content):
        own = select(memories.c.text).where(
            memories.c.key.between(*passage_range(key)),
            memories.c.role == (message.author or message.role),
            memories.c.status != "withdrawn",
        )
        rest = "\n\n".join(change.connection.scalars(own.order_by(memories.c.key)))
        content = blocks_of(blanked(before)) + (blocks_of(rest) if rest else [])
    rewrite_message(change, message, content)

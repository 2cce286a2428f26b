"""What a message says and which secrets it holds, for the passages that are made of it."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, select

from foreword.contracts.documents import MAX_DOCUMENT_CHARS
from foreword.errors import Invalid, TooLarge
from foreword.store.keys import message_key
from foreword.store.rows import SessionRow
from foreword.store.sql import among, to_json
from foreword.store.tables import messages
from foreword.text.content import Content, blocks_of, inner_blocks, spoken, strip_echoes
from foreword.text.credentials import Span
from foreword.text.pdf import pdf_pages
from foreword.text.secrets import MAX_ECHOED, Masking

# A session's later turns are searched for the secrets of its last few turns that had any.
WATCHED_TURNS = 4
WATCHED_CHARS = 20_000  # a longer turn is not read again for each one that follows

# Agents' harnesses join a tag's words, as in <system-reminder> and <environment_context>.
_INJECTED = re.compile(
    r"<((?!user[-_](?:query|message|input|request))[a-z]{1,20}(?:[-_][a-z]{1,20}){1,4}"
    r"|system)(?: [^<>\n]{0,200})?>"
)
_WATCHED = (
    select(messages.c.role, messages.c.content)
    .where(among(messages.c.key, "keys"), messages.c.chars <= bindparam("chars"))
    .order_by(messages.c.key)
)


class Voice(NamedTuple):
    """All that one party says in a row within a message, and where its secrets are."""

    role: str
    text: str
    spans: list[Span]


def voices(role: str, content: Content, masking: Masking) -> list[Voice]:
    found = []
    for whose, group in groupby([] if role == "system" else _by_voice(role, content), key=itemgetter(0)):
        # PostgreSQL cannot hold a NUL, and the memory tools' own results are not new memories.
        text = strip_echoes("\n\n".join(text for _, text in group)).replace("\0", " ")
        found.append(Voice(whose, text, masking.spans(text)))
    return found


def _by_voice(role: str, content: Content) -> Iterator[tuple[str, str]]:
    """What a program put into a user's turn, between tags, is not the user's words."""
    for whose, text in (*spoken(role, content), *(("tool", text) for text in _pdf_texts(content))):
        position = 0
        while whose == "user" and (opening := _INJECTED.search(text, position)):
            if (end := text.find(f"</{opening[1]}>", opening.end())) < 0:
                break
            end += len(opening[1]) + 3
            yield whose, text[position : opening.start()]
            yield "tool", text[opening.start() : end]
            position = end
        yield whose, text[position:]


def _pdf_texts(content: Content) -> Iterator[str]:
    """The model is sent the file itself, so one that cannot be read here is only not searchable."""
    for block in blocks_of(content):
        match block:
            case {"type": "document", "source": {"type": "base64", "data": str(data)}}:
                with suppress(Invalid, TooLarge, ValueError):
                    title = block.get("title") or "PDF"
                    pages = enumerate(pdf_pages(base64.b64decode(data), MAX_DOCUMENT_CHARS), 1)
                    yield from (f"[{title}, page {number}] {text}" for number, text in pages if text)
            case {"type": "tool_result"}:
                yield from _pdf_texts(inner_blocks(block))


def secrets_in(said: Iterable[Voice]) -> list[str]:
    return list(dict.fromkeys(voice.text[start:end] for voice in said for start, end in voice.spans))


class Watch:
    """The secrets that a session's next turn may repeat. Only their turns' numbers are stored."""

    def __init__(self, connection: Connection, session: SessionRow, turn: int, masking: Masking) -> None:
        self.secrets: list[str] = []
        self._turns: set[int] = set(orjson.loads(session.secret_turns))
        if keys := [message_key(session.id, earlier) for earlier in self._turns if earlier < turn]:
            for role, content in connection.execute(_WATCHED, {"keys": keys, "chars": WATCHED_CHARS}):
                self._learn(secrets_in(voices(role, orjson.loads(content), masking)))

    def add(self, turn: int, secrets: list[str]) -> None:
        if secrets:
            self._turns.add(turn)
            self._learn(secrets)

    def stored(self) -> str:
        return to_json(sorted(self._turns)[-WATCHED_TURNS:])

    def _learn(self, secrets: list[str]) -> None:
        self.secrets = list(dict.fromkeys(secrets + self.secrets))[:MAX_ECHOED]

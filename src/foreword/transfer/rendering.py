"""Pages of a user's rows, as the records of an export."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple, TypeVar

import orjson
from sqlalchemy import Connection, Table, func, select

from foreword.consolidate.summary import load_summary
from foreword.forget.cutting import without_expired
from foreword.store.keys import message_key, message_of, parse_id, part_of, passage_range, session_of
from foreword.store.payloads import (
    ConsultModel,
    ExtractFacts,
    LinkReply,
    LinkStatements,
    Withdraw,
    read_payload,
)
from foreword.store.retention import Horizon
from foreword.store.rows import (
    EdgeRow,
    EntityRow,
    EvidenceRow,
    LinkRow,
    MemoryRow,
    MessageRow,
    NoteRow,
    ProposalRow,
    RefusalRow,
    SessionRow,
    UseRow,
    VerdictRow,
    WorkRow,
)
from foreword.store.sql import among, fetch, fetch_pairs
from foreword.store.tables import (
    edges,
    entities,
    events,
    evidence,
    links,
    memories,
    messages,
    sessions,
    uses,
    verdicts,
)
from foreword.store.users import User
from foreword.store.views import EVERY_SCOPE, View
from foreword.text.content import blanked, unquoted
from foreword.text.dates import on_clock
from foreword.transfer.names import names_of, sources_of
from foreword.transfer.records import DOCUMENT_COLUMNS, HELD_COLUMNS, READ_COLUMNS

Json = dict[str, Any]
Citing = TypeVar("Citing", EdgeRow, ProposalRow)
Attached = TypeVar("Attached", LinkRow, EvidenceRow, UseRow, VerdictRow)

_MEMORY_ID = re.compile("mem_[0-7][0-9a-f]{15}")
_earlier = events.alias()
_NUMBER = select(func.count()).where(_earlier.c.memory == events.c.memory, _earlier.c.id <= events.c.id)

MESSAGES = select(messages.c.key, func.length(messages.c.content).label("size"))
FACTS = select(memories).where((memories.c.form != "passage") | memories.c.document.is_not(None))
EVENTS = select(
    *events.c["id", "memory", "action", "actor", "at", "detail", "text"],
    _NUMBER.scalar_subquery().label("number"),
)


class MessageSize(NamedTuple):
    key: int
    size: int


class Replaced(NamedTuple):
    key: int
    replaced_by: int


class NumberedEvent(NamedTuple):
    id: int
    memory: int
    action: str
    actor: str
    at: datetime
    detail: str
    text: str | None
    number: int  # among its memory's events


def _given(row: NamedTuple, *names: str) -> Json:
    return {name: value for name in names if (value := getattr(row, name)) is not None}


@dataclass
class Renderer:
    user: User
    horizon: Horizon
    scope: str | None = None  # if only one is exported
    _lapsed_sessions: set[int | None] = field(default_factory=set)  # their queries may repeat expired words

    def sessions(self, connection: Connection, rows: Sequence[SessionRow]) -> Iterator[Json]:
        for row in rows:
            yield {"type": "session", "session_id": row.name, **_given(row, "scope", "created_at", "last_at")}

    def messages(self, connection: Connection, rows: Sequence[MessageSize]) -> Iterator[Json]:
        keys = [row.key for row in rows]
        lapsed = self._lapsed(connection, keys)
        if lapsed:
            self._lapsed_sessions |= {None, *(session_of(key) for key in lapsed)}
        span = memories.c.key.between(*passage_range(keys[0], keys[-1]))
        own = select(memories).filter_by(owner=self.user.id, form="passage").where(span, self.horizon.live())
        found = fetch(connection, MemoryRow, own.order_by(memories.c.key))
        passages = defaultdict(list)
        for passage, held in zip(found, self._held(connection, found), strict=True):
            passages[message_of(passage.key)].append({"part": part_of(passage.key), **held})

        named = select(messages, sessions.c.name.label("session_id")).join(sessions)
        named = named.where(among(messages.c.key, keys)).order_by(messages.c.key)
        turns = fetch_pairs(connection, MessageRow, named)
        stored = {row.key: orjson.loads(row.content) for row, _ in turns}
        shown = without_expired(connection, self.user, self.horizon, stored)
        for row, session_id in turns:
            content = shown[row.key]
            turn: Json = {"type": "message", "session_id": session_id, "id": row.name, "role": row.role}
            turn |= _given(row, "author")
            dates = {"at": on_clock(row.at, row.utc_offset), "received_at": row.created_at}
            if row.digest is None or row.key in lapsed:
                yield turn | {"content": blanked(content), **dates}
            else:
                turn |= {"name": row.speaker} if row.speaker else {}
                turn |= {"metadata": orjson.loads(row.meta)} if row.meta else {}
                # The memory tools' results name ids of this store, which a deletion elsewhere would miss.
                turn["content"] = unquoted(content) if row.quotes_memory else content
                yield turn | dates | {"digest": row.digest, "passages": passages[row.key]}

    def summaries(self, connection: Connection, rows: Sequence[SessionRow]) -> Iterator[Json]:
        for row in rows:
            span = messages.c.key.between(message_key(row.id, 0), message_key(row.id, row.summary_end - 1))
            last = select(messages.c.name).where(span).order_by(messages.c.key.desc()).limit(1)
            summary = load_summary(connection, row)
            cited = [key for observation in summary for key in observation.cites]
            sources = sources_of(connection, set(cited) - self.horizon.touched_among(connection, cited))
            observations = [
                asdict(observation) | {"cites": [sources[key]["message_id"] for key in observation.cites]}
                for observation in summary
                if all(key in sources for key in observation.cites)
            ]
            if through := connection.scalar(last):
                yield {
                    "type": "summary",
                    "session_id": row.name,
                    "through": through,
                    "observations": observations,
                }

    def facts(self, connection: Connection, rows: Sequence[MemoryRow]) -> Iterator[Json]:
        names = names_of(connection, self.user, [row.key for row in rows])
        cited = self._attached(connection, EvidenceRow, evidence, rows)
        sources = sources_of(connection, [each.message for listed in cited.values() for each in listed])
        for row, held in zip(rows, self._held(connection, rows), strict=True):
            quotes = [
                {**sources[e.message], "quote": e.quote} for e in cited[row.key] if e.message in sources
            ]
            fact = {
                "type": "memory",
                "id": names[row.key],
                **_given(row, "text", "kind", "form", "slot", "scope", "quote"),
            }
            if row.document:
                fact |= _given(row, *DOCUMENT_COLUMNS)
            yield fact | held | _given(row, "digest", *READ_COLUMNS) | {"evidence": quotes}

    def replacements(self, connection: Connection, rows: Sequence[Replaced]) -> Iterator[Json]:
        live = self._live(connection, [row.replaced_by for row in rows])
        names = names_of(connection, self.user, [key for row in rows for key in row])
        for key, by in rows:
            if by in live:
                yield {"type": "replacement", "memory": names[key], "by": names[by]}

    def links(self, connection: Connection, rows: Sequence[MemoryRow]) -> Iterator[Json]:
        """Those that lead from these memories."""
        found = [link for each in self._attached(connection, LinkRow, links, rows).values() for link in each]
        names = names_of(
            connection, self.user, self._live(connection, [key for x in found for key in (x.memory, x.other)])
        )
        own = {row.key for row in rows if self.scope in (None, row.scope)}
        if self.scope:
            others = select(memories.c.key).where(among(memories.c.key, [link.other for link in found]))
            own.update(connection.scalars(others.filter_by(scope=self.scope)))
        for link in found:
            if link.memory in names and link.other in names and (link.memory in own or link.other in own):
                ends = {"memory": names[link.memory], "other": names[link.other]}
                yield {"type": "link", **ends, **_given(link, "kind", "strength")}

    def events(self, connection: Connection, rows: Sequence[NumberedEvent]) -> Iterator[Json]:
        details = [orjson.loads(row.detail) for row in rows]
        mentioned = [
            {
                name: parse_id(detail.pop(name))
                for name in list(detail)
                if _MEMORY_ID.fullmatch(str(detail[name]))
            }
            for detail in details
        ]
        keys = [row.memory for row in rows]
        names = names_of(connection, self.user, keys + [key for each in mentioned for key in each.values()])
        live = self._live(connection, [row.memory for row in rows if row.text])
        for row, detail, mentions in zip(rows, details, mentioned, strict=True):
            event = {
                "type": "event",
                "memory": names[row.memory],
                **_given(row, "number", "action", "actor", "at"),
            }
            more: Json = {"detail": detail, "mentions": {name: names[key] for name, key in mentions.items()}}
            more["text"] = row.text if row.memory in live else None
            yield event | {name: value for name, value in more.items() if value}

    def refusals(self, connection: Connection, rows: Sequence[RefusalRow]) -> Iterator[Json]:
        return ({"type": "refusal", "digest": row.digest, "version": row.version} for row in rows)

    def notes(self, connection: Connection, rows: Sequence[NoteRow]) -> Iterator[Json]:
        return ({"type": "note", **_given(row, "name", "text", "version", "updated_at")} for row in rows)

    def entities(self, connection: Connection, rows: Sequence[EntityRow]) -> Iterator[Json]:
        inferred = [row.id for row in rows if not row.curated]
        ends = select(*edges.c["source", "target", "message"])
        links = connection.execute(
            ends.where(among(edges.c.source, inferred) | among(edges.c.target, inferred))
        ).all()
        lapsed = self._lapsed(connection, [link.message for link in links])
        linked = {end for *ends, message in links if message not in lapsed for end in ends}
        for row in rows:
            if row.curated or row.id in linked:
                yield {
                    "type": "entity",
                    "entity": _given(row, "name", "type", "description"),
                    "curated": row.curated,
                }

    def edges(self, connection: Connection, rows: Sequence[EdgeRow]) -> Iterator[Json]:
        ends = among(entities.c.id, [end for row in rows for end in (row.source, row.target)])
        names = dict(connection.execute(select(entities.c.id, entities.c.name).where(ends)).all())
        for row, cited in self._citing(connection, rows):
            if row.source in names and row.target in names:
                edge = {"source": names[row.source], "type": row.type, "target": names[row.target]}
                yield {"type": "edge", "edge": edge, **cited, "created_at": row.created_at}

    def proposals(self, connection: Connection, rows: Sequence[ProposalRow]) -> Iterator[Json]:
        for row, cited in self._citing(connection, rows):
            body = orjson.loads(row.body)
            sides = body if row.type == "replacement" else {}
            keys = {key for key in (*sides.values(), row.memory) if key is not None}
            names = names_of(connection, self.user, self._live(connection, list(keys)))
            if keys == names.keys():
                body = {"proposes": row.type} | body | {side: names[key] for side, key in sides.items()}
                proposal = {
                    "type": "proposal",
                    "body": body,
                    **cited,
                    "memory": names[row.memory] if row.memory else None,
                }
                yield proposal | _given(row, "reason", "scope", "digest", "created_at")

    def pending(self, connection: Connection, rows: Sequence[WorkRow]) -> Iterator[Json]:
        for row in rows:
            match read_payload(row.kind, row.payload):
                case LinkStatements(keys=keys):
                    names = names_of(connection, self.user, keys)
                    yield from ({"type": "pending", "memory": name} for name in names.values())
                case Withdraw(request=key) if sources := sources_of(connection, [key]):
                    yield {"type": "pending", "messages": [sources[key]]}
                case LinkReply(reply=key) if sources := sources_of(connection, [key]):
                    yield {"type": "pending", "reply": sources[key]}
                case ExtractFacts(messages=keys) | ConsultModel(messages=keys) if sources := sources_of(
                    connection, keys
                ):
                    yield {"type": "pending", "messages": [sources[key] for key in sorted(sources)]}

    def _held(self, connection: Connection, rows: Sequence[MemoryRow]) -> Iterator[Json]:
        used = self._attached(connection, UseRow, uses, rows)
        judged = self._attached(connection, VerdictRow, verdicts, rows)
        ids = {use.session or 0 for listed in used.values() for use in listed}
        ids |= {verdict.session or 0 for listed in judged.values() for verdict in listed}
        named = select(sessions.c.id, sessions.c.name).where(among(sessions.c.id, list(ids)))
        names = dict(connection.execute(named.filter_by(scope=self.scope) if self.scope else named).all())

        def occasion(session: int | None, day: date | None = None) -> Json:
            return {"session_id": names[session]} if session in names else {"day": day} if day else {}

        for row in rows:
            in_order = sorted(used[row.key], key=lambda use: use.at)
            lists = {
                "metadata": orjson.loads(row.meta),
                "uses": [occasion(use.session, use.day) | _given(use, "score", "at") for use in in_order],
                "verdicts": [
                    occasion(verdict.session) | _given(verdict, "question", "judge", "query", "score", "at")
                    for verdict in judged[row.key]
                    if verdict.session not in self._lapsed_sessions
                    if verdict.session in names or not self.scope
                ],
            }
            yield (
                _given(row, *HELD_COLUMNS)
                | {"at": row.local_at}
                | {name: value for name, value in lists.items() if value}
            )

    def _citing(self, connection: Connection, rows: Sequence[Citing]) -> Iterator[tuple[Citing, Json]]:
        """Each row with the message that it rests on, unless that has expired."""
        keys = {row.message for row in rows if row.message}
        sources = sources_of(connection, keys - self._lapsed(connection, keys))
        for row in rows:
            if row.message is None or row.message in sources:
                yield row, {"message": sources[row.message] if row.message else None}

    def _lapsed(self, connection: Connection, keys: Iterable[int | None]) -> set[int]:
        if not self.horizon.may_hide(connection, self.user):
            return set()
        return self.horizon.lapsed_among(connection, [key for key in keys if key])

    def _live(self, connection: Connection, keys: list[int]) -> set[int]:
        live = select(memories.c.key).where(among(memories.c.key, keys), self.horizon.live())
        view = View.of(self.scope) if self.scope else EVERY_SCOPE
        return set(connection.scalars(live.where(view.holds(memories.c.scope))))

    @staticmethod
    def _attached(
        connection: Connection, row_type: type[Attached], table: Table, rows: Sequence[MemoryRow]
    ) -> dict[int, list[Attached]]:
        attached = defaultdict(list)
        wanted = select(table).where(among(table.c.memory, [row.key for row in rows]))
        for row in fetch(connection, row_type, wanted.order_by(*table.primary_key)):
            attached[row.memory].append(row)
        return attached

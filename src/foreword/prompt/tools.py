"""Answering the read-only tools. The caller names the user, so nothing that the model sends can."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Annotated, Any

from pydantic import Field, ValidationError
from sqlalchemy import Connection, Select, select

from foreword.contracts.fields import Collections, Id, Request, Scopes, Text, describe_problems
from foreword.contracts.graph import Edge, Entity
from foreword.contracts.replies import ToolResult
from foreword.engine import Engine
from foreword.errors import IndexUnavailable, Invalid, NotFound
from foreword.graph.walk import DEFAULT_HOPS, MAX_HOPS, UNKNOWN, GraphView, present_entity
from foreword.ingest.remasking import find_collections, find_masked
from foreword.prompt.frames import MORE, RECALLED, frame_tokens, framed, line_tokens
from foreword.prompt.layout import Layout
from foreword.prompt.recalled import BEFORE_WANTED, NEAR_MISS
from foreword.prompt.rereading import Reread, read_result
from foreword.recall.ask import Ask
from foreword.recall.latest import Links, Mark
from foreword.recall.pipeline import recall, useful
from foreword.recall.results import with_latest_words
from foreword.recall.rules import Rules
from foreword.skills.disclosure import read_skill
from foreword.store.keys import message_of, parse_id, public_id, turn_range
from foreword.store.lines import escape, memory_line
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow, SessionRow
from foreword.store.sessions import find_session
from foreword.store.sql import among, fetch, fetch_one
from foreword.store.tables import evidence, memories, receipts, users
from foreword.store.users import Access, User, nobody
from foreword.store.views import View
from foreword.text.dates import on_clock
from foreword.text.excerpts import excerpt
from foreword.text.tokens import estimate_tokens

RESULT_TOKENS = 2_000
SKILL_TOKENS = 20_000
SEARCH_RESULTS = 20
NEARBY_PASSAGES = 40  # on each side
WALKED_EDGES = 60
SIMILAR_NAMES = 10
NOTHING = "Nothing in memory matches."


class ToolCall(Request):
    user_id: Id
    session_id: Id | None = Field(None, description="The session whose prompt offered the tool.")
    collections: Collections | None = Field(
        default=None, description="By default, those of the session's last prompt."
    )
    scopes: Scopes | None = Field(default=None, description="By default, those of the session's last prompt.")
    name: str = Field(description="From the model's tool_use block, as is `input`.")
    input: Any


class _Search(Request):
    query: Text


class _Around(Request):
    memory_id: Id
    turns: Annotated[int, Field(ge=1, le=10)] = 2


class _Walk(Request):
    entity: Id
    hops: Annotated[int, Field(ge=1, le=MAX_HOPS)] = DEFAULT_HOPS


class _Skill(Request):
    name: Id
    path: Id | None = None


@dataclass(frozen=True)
class _Tools:
    engine: Engine
    access: Access
    connection: Connection
    user: User
    session: SessionRow | None
    collections: Sequence[User]
    layout: Layout  # of the session's last prompt
    view: View

    def search(self, asked: _Search) -> str:
        now, session = self.engine.clock(), self.session.id if self.session else None
        at = on_clock(now, self.user.utc_offset)
        ask = Ask(
            asked.query,
            at,
            SEARCH_RESULTS,
            NEAR_MISS,
            view=self.view,
            session=session,
            collections=self.collections,
            for_model=True,
        )
        recalled = recall(self.engine, self.connection, self.user, ask)
        if recalled.degraded:
            raise IndexUnavailable("memory cannot be searched just now")
        offered = [*recalled.found[:BEFORE_WANTED], *recalled.wanted, *recalled.found[BEFORE_WANTED:]]
        links = self._links([found.memory for found in offered])
        chosen = with_latest_words(offered, links, len(offered) * 2, 0, lambda row: 0)
        kept = _fitting([_cited(found.memory, mark) for found, mark in chosen])
        if not self.access.read_only:
            self.engine.uses.record(self.user, session, useful([f for f, _ in chosen[: len(kept)]]), now)
        return _result(kept, len(kept) < len(chosen)) if kept else NOTHING

    def read_around(self, asked: _Around) -> str:
        """From live passages, so what was edited, deleted or has expired does not come back this way."""
        live = select(memories).where(
            memories.c.owner.in_([owner.id for owner in (self.user, *self.collections)]),
            memories.c.status != "withdrawn",
            self.view.holds(memories.c.scope),
            Horizon.at(self.engine.clock(), self.user.retention).live(),
        )
        memory = fetch_one(
            self.connection, MemoryRow, live.where(memories.c.key == parse_id(asked.memory_id))
        )
        if memory is None:
            raise NotFound("nothing has that id")
        if memory.document:
            return self._read_document(live, memory, asked.turns)
        centre = memory.key if memory.form == "passage" else self._said_in(memory)
        nearest = [memory]
        if centre is not None:
            first, last = turn_range(centre, asked.turns, asked.turns)
            key, passages = memories.c.key, live.where(memories.c.form == "passage").limit(NEARBY_PASSAGES)
            earlier = passages.where(key >= first, key < centre).order_by(key.desc())
            before = fetch(self.connection, MemoryRow, earlier)
            after = fetch(self.connection, MemoryRow, passages.where(key.between(centre, last)).order_by(key))
            nearest = [
                row for _, row in sorted([*enumerate(after), *enumerate(before, 1)], key=itemgetter(0))
            ]
        links, turns = self._links(nearest), {message_of(row.key) for row in nearest}
        shown = {
            other.key: (other, mark)
            for row in nearest
            for other, mark in links.group(row)
            if other.key == row.key or message_of(other.key) not in turns
        }
        lines = _fitting([_cited(row, mark) for row, mark in shown.values()])
        in_order = sorted(zip(((row.at, row.key) for row, _ in shown.values()), lines, strict=False))
        found = _result([line for _, line in in_order], len(lines) < len(shown)) if lines else NOTHING
        return found if centre is not None else f"{found}\nIt did not come from a conversation."

    def read_result(self, asked: Reread) -> str:
        horizon = Horizon.at(self.engine.clock(), self.user.retention)
        return read_result(self.connection, self.user, self.session, horizon, asked)

    def _read_document(self, live: Select[*tuple[Any, ...]], passage: MemoryRow, reach: int) -> str:
        centre = passage.position or 0
        same = live.filter_by(owner=passage.owner, document=passage.document, scope=passage.scope)
        rows = fetch(
            self.connection,
            MemoryRow,
            same.where(memories.c.position.between(centre - reach, centre + reach)),
        )
        rows.sort(key=lambda row: abs((row.position or 0) - centre))
        lines = _fitting([_cited(row, None) for row in rows])
        in_order = sorted(zip((row.position or 0 for row in rows), lines, strict=False))
        return _result([line for _, line in in_order], len(lines) < len(rows))

    def _links(self, rows: Sequence[MemoryRow]) -> Links:
        rules = Rules(Horizon.at(self.engine.clock(), self.user.retention), view=self.view)
        return Links(self.connection, rows, rules.allowed)

    def walk(self, asked: _Walk) -> str:
        view = GraphView(self.connection, self.user, self.engine.clock(), self.view)
        try:
            graph = view.walk(asked.entity, asked.hops, WALKED_EDGES)
        except NotFound:
            alike = [
                _entity_line(present_entity(row)) for row in view.names_like(asked.entity, SIMILAR_NAMES)
            ]
            hint = f". These names are like it:\n{_result(_fitting(alike), False)}" if alike else ""
            raise NotFound(UNKNOWN + hint) from None
        start, *others = graph["entities"]
        lines = [_entity_line(start), *map(_edge_line, graph["edges"])]
        lines += [_entity_line(entity) for entity in others if entity["type"] or entity["description"]]
        kept = _fitting(lines)
        return _result(kept, graph["truncated"] or len(kept) < len(lines))

    def read_skill(self, asked: _Skill) -> str:
        versions = self.layout.skill_versions
        if asked.name not in versions:
            raise NotFound(f"name: this session has no such skill. It has: {', '.join(versions) or 'none'}")
        text = read_skill(self.connection, self.user.tenant, asked.name, versions[asked.name], asked.path)
        return _shortened(text, SKILL_TOKENS)

    def _said_in(self, fact: MemoryRow) -> int | None:
        cited = select(evidence.c.message).where(evidence.c.memory == fact.key)
        latest: int | None = self.connection.scalar(cited.order_by(evidence.c.message.desc()).limit(1))
        return latest


_ANSWERS: dict[str, tuple[type[Request], Callable[[_Tools, Any], str]]] = {
    "memory_search": (_Search, _Tools.search),
    "memory_read_around": (_Around, _Tools.read_around),
    "memory_graph": (_Walk, _Tools.walk),
    "memory_read_result": (Reread, _Tools.read_result),
    "skill_read": (_Skill, _Tools.read_skill),
}


def answer_tool(engine: Engine, access: Access, call: ToolCall) -> ToolResult:
    """The model's mistakes are results, since the model is who can correct them."""
    with engine.db.read() as connection:
        user = find_masked(engine, connection, access, call.user_id)
        session = find_session(connection, user, call.session_id) if user and call.session_id else None
        layout = _last_layout(connection, session)
        named = (
            _session_collections(connection, access, layout) if call.collections is None else call.collections
        )
        collections = find_collections(engine, connection, access, named)
        if collections:
            user = user or nobody(connection, access, call.user_id)
        try:
            if call.name not in _ANSWERS:
                raise Invalid(f"name: there is no such tool. Foreword answers {', '.join(_ANSWERS)}")
            shape, answer = _ANSWERS[call.name]
            asked = shape.model_validate(call.input)
            if user is None:
                return {"content": "Nothing is remembered about this user.", "is_error": False}
            shown = () if access.scope else layout.scopes
            view = access.view(shown if call.scopes is None else call.scopes, session)
            tools = _Tools(engine, access, connection, user, session, collections, layout, view)
            return {"content": answer(tools, asked), "is_error": False}
        except ValidationError as error:
            return {"content": describe_problems(error.errors()), "is_error": True}
        except (Invalid, NotFound, IndexUnavailable) as error:
            return {"content": str(error), "is_error": True}


def _last_layout(connection: Connection, session: SessionRow | None) -> Layout:
    last = session.last_receipt if session else None
    layout = connection.scalar(select(receipts.c.layout).where(receipts.c.id == last))
    return Layout.model_validate_json(layout) if layout else Layout()


def _session_collections(connection: Connection, access: Access, layout: Layout) -> list[str]:
    drawn_on = among(users.c.id, layout.collections)
    return list(filter(access.may_read, connection.scalars(select(users.c.collection).where(drawn_on))))


# Each line carries its id, which is how a removal finds the copy in a stored tool result.
def _cited(memory: MemoryRow, mark: Mark | None) -> str:
    return memory_line(memory, public_id(memory.key), *filter(None, [mark])).text


def _entity_line(entity: Entity) -> str:
    kind = f" ({entity['type']})" if entity["type"] else ""
    about = f": {entity['description']}" if entity["description"] else ""
    return f"<{entity['id']}> {escape(entity['name'] + kind + about)}"


def _edge_line(edge: Edge) -> str:
    relation = f"{edge['source']} -[{edge['type']}]-> {edge['target']}"
    return f"<{edge['created_at'][:10]} {edge['id']}> {escape(relation)}"


def _fitting(lines: Iterable[str]) -> list[str]:
    """The first lines, while the budget lasts. None may take more than half of it."""
    room, kept = RESULT_TOKENS - frame_tokens(RECALLED) - line_tokens(MORE), []
    for line in lines:
        line = _shortened(line, RESULT_TOKENS // 2)
        if (room := room - line_tokens(line)) < 0:
            break
        kept.append(line)
    return kept


def _shortened(text: str, tokens: int) -> str:
    limit = len(text)
    while (cost := estimate_tokens(short := excerpt(text, limit))) > tokens:
        limit = limit * tokens * 19 // (cost * 20)
    return short


def _result(lines: Sequence[str], more: bool) -> str:
    return framed(RECALLED, [*lines, MORE] if more else lines)

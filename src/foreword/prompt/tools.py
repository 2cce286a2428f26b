"""Answering the read-only tools. The caller names the user, so nothing that the model sends can."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationError
from sqlalchemy import Connection, select

from foreword.contracts.fields import Id, Request, Text, describe_problems
from foreword.contracts.graph import Edge, Entity
from foreword.contracts.replies import ToolResult
from foreword.engine import Engine
from foreword.errors import IndexUnavailable, Invalid, NotFound
from foreword.graph.walk import DEFAULT_HOPS, MAX_HOPS, UNKNOWN, GraphView, present_entity
from foreword.ingest.remasking import find_masked
from foreword.prompt.frames import RECALLED, frame_tokens, framed, line_tokens
from foreword.prompt.layout import Layout
from foreword.prompt.recalled import NEAR_MISS
from foreword.recall.search import Ask, recall, useful
from foreword.skills.disclosure import read_skill
from foreword.store.keys import parse_id, public_id, turn_range
from foreword.store.lines import escape, memory_line
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow, SessionRow
from foreword.store.sql import fetch, fetch_one
from foreword.store.tables import evidence, memories, receipts
from foreword.store.users import Access, User, find_session
from foreword.text.excerpts import excerpt
from foreword.text.tokens import estimate_tokens

RESULT_TOKENS = 2_000
SKILL_TOKENS = 20_000
SEARCH_RESULTS = 20
NEARBY_PASSAGES = 40  # on each side
WALKED_EDGES = 60
SIMILAR_NAMES = 10
NOTHING = "Nothing in memory matches."
MORE = "[More was found than fits here.]"


class ToolCall(Request):
    user_id: Id
    session_id: Id | None = Field(None, description="The session whose prompt offered the tool.")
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

    def search(self, asked: _Search) -> str:
        now, session = self.engine.clock(), self.session.id if self.session else None
        ask = Ask(asked.query, now, SEARCH_RESULTS, NEAR_MISS, session=session)
        recalled = recall(self.engine, self.connection, self.user, ask)
        if recalled.degraded:
            raise IndexUnavailable("memory cannot be searched just now")
        lines = [_cited(found.memory) for found in recalled.found]
        kept = _fitting(lines)
        if not self.access.read_only:
            self.engine.uses.record(self.user, session, useful(recalled.found[: len(kept)]), now)
        return _result(kept, len(kept) < len(lines)) if kept else NOTHING

    def read_around(self, asked: _Around) -> str:
        """From live passages, so what was edited, deleted or has expired does not come back this way."""
        live = select(memories).where(
            memories.c.owner == self.user.id,
            memories.c.status != "withdrawn",
            Horizon.at(self.engine.clock(), self.user.retention).live(),
        )
        memory = fetch_one(
            self.connection, MemoryRow, live.where(memories.c.key == parse_id(asked.memory_id))
        )
        if memory is None:
            raise NotFound("nothing has that id")
        centre = memory.key if memory.form == "passage" else self._said_in(memory)
        if centre is None:
            return _result(_fitting([_cited(memory)]), False) + "\nIt did not come from a conversation."
        first, last = turn_range(centre, asked.turns, asked.turns)
        key, passages = memories.c.key, live.where(memories.c.form == "passage").limit(NEARBY_PASSAGES)
        earlier = passages.where(key >= first, key < centre).order_by(key.desc())
        before = fetch(self.connection, MemoryRow, earlier)
        after = fetch(self.connection, MemoryRow, passages.where(key.between(centre, last)).order_by(key))
        nearest = sorted([*enumerate(after), *enumerate(before, 1)], key=lambda pair: pair[0])
        lines = _fitting([_cited(row) for _, row in nearest])
        in_order = sorted(zip((row.key for _, row in nearest), lines, strict=False))
        return _result([line for _, line in in_order], len(lines) < len(nearest)) if lines else NOTHING

    def walk(self, asked: _Walk) -> str:
        view = GraphView(self.connection, self.user, self.engine.clock())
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
        last = self.session.last_receipt if self.session else None
        layout = self.connection.scalar(select(receipts.c.layout).where(receipts.c.id == last))
        versions = Layout.model_validate_json(layout).skill_versions if layout else {}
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
    "skill_read": (_Skill, _Tools.read_skill),
}


def answer_tool(engine: Engine, access: Access, call: ToolCall) -> ToolResult:
    """The model's mistakes are results, since the model is who can correct them."""
    with engine.db.read() as connection:
        user = find_masked(engine, connection, access, call.user_id)
        try:
            if call.name not in _ANSWERS:
                raise Invalid(f"name: there is no such tool. Foreword answers {', '.join(_ANSWERS)}")
            shape, answer = _ANSWERS[call.name]
            asked = shape.model_validate(call.input)
            if user is None:
                return {"content": "Nothing is remembered about this user.", "is_error": False}
            session = find_session(connection, user, call.session_id) if call.session_id else None
            return {
                "content": answer(_Tools(engine, access, connection, user, session), asked),
                "is_error": False,
            }
        except ValidationError as error:
            return {"content": describe_problems(error.errors()), "is_error": True}
        except (Invalid, NotFound, IndexUnavailable) as error:
            return {"content": str(error), "is_error": True}


# Each line carries its id, which is how a removal finds the copy in a stored tool result.
def _cited(memory: MemoryRow) -> str:
    return memory_line(memory, public_id(memory.key)).text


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

"""`/v1/context`: the whole request for a session's next turn, and the receipt that records it."""

import secrets
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, Field
from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.contracts.fields import Id, Request, Storable, Tokens
from foreword.contracts.replies import Context
from foreword.contracts.replies import Tokens as TokenCounts
from foreword.contracts.tools import MEMORY_TOOLS, SKILL_TOOL
from foreword.engine import Engine
from foreword.errors import Conflict, Invalid
from foreword.ingest.shapes import CheckedContent
from foreword.prompt.draft import Draft
from foreword.prompt.history import summary_tokens, tokens_of
from foreword.prompt.layout import Layout
from foreword.prompt.material import Material
from foreword.prompt.receipts import Reasons, receipt_id
from foreword.prompt.render import fingerprint
from foreword.prompt.turns import replayable, text_block
from foreword.recall.search import useful
from foreword.skills.disclosure import disclose
from foreword.store.keys import message_key, public_id
from foreword.store.lines import caller_line, keep_lines
from foreword.store.policy import policy_of
from foreword.store.sql import Row, to_json
from foreword.store.tables import receipts, sessions
from foreword.store.users import Access, User, ensure_session, find_session, find_user, user_by_id
from foreword.text.content import Content, blocks_of
from foreword.text.tokens import estimate_tokens

ATTEMPTS = 3
UNPINNED_LISTED = 200

_RECEIPT = select(receipts.c.at, receipts.c.layout).where(receipts.c.id == bindparam("id"))
_INSERT_RECEIPT = receipts.insert()
_MOVE_ON = sessions.update().where(
    sessions.c.id == bindparam("session"), sessions.c.last_receipt.is_not_distinct_from(bindparam("previous"))
)


def _only_text(system: Content) -> Content:
    if any(block["type"] != "text" for block in blocks_of(system)):
        raise ValueError("may hold only text blocks")
    return system


class ContextRequest(Request):
    user_id: Id
    session_id: Id
    system: Annotated[CheckedContent, AfterValidator(_only_text)] | None = None
    tools: Annotated[list[dict[str, Any]], Field(max_length=1_000), Storable] | None = None
    model: Id | None = None
    budget_tokens: Tokens | None = Field(None, description="A ceiling on memory, pinned and recalled.")
    memory_tools: bool = Field(False, description="Add the read-only tools that search memory.")
    preview: bool = Field(False, description="For evaluation: the session does not move, and nothing is use.")


def assemble(engine: Engine, access: Access, request: ContextRequest) -> Context:
    """Reads hold no lock, so a removal or a rival request may void an attempt."""
    for _ in range(ATTEMPTS):
        if context := _attempt(engine, access, request):
            return context
    raise Conflict("the session kept changing while its context was assembled: ask again")


def _attempt(engine: Engine, access: Access, request: ContextRequest) -> Context | None:
    now = engine.clock()
    with engine.db.read() as connection:
        user, session = _find(engine, connection, access, request, now)
        last = (
            connection.execute(_RECEIPT, {"id": session.last_receipt}).first()
            if session.last_receipt
            else None
        )
        previous = Layout.model_validate_json(last.layout) if last else None
        layout = (
            Layout.model_validate_json(last.layout)
            if last
            else Layout(first=message_key(session.id, session.summary_end))
        )
        material = Material(connection, user, now)
        draft = Draft(engine, material, session, previous, layout)
        with metrics.stage("assemble"):
            material.load_lines([*layout.lines(), *orjson.loads(session.summary)])
            draft.load_history()
            _settle_caller(draft, request)
            draft.settle_pinned(
                user.policy.budget_tokens if request.budget_tokens is None else request.budget_tokens
            )
            draft.settle_history(now - last.at if last else timedelta())
        draft.settle_recalled()
    sent = draft.finish().with_breakpoints(layout.bridge)
    tokens = _count(draft)
    degraded = bool(draft.recalled and draft.recalled.degraded)
    context = Context(request=sent, receipt_id=None, tokens=tokens, rebuilt=draft.rebuilt, degraded=degraded)
    if access.read_only or not session.id:
        return context
    if layout == previous:
        return context | {"receipt_id": receipt_id(session.last_receipt)}
    moves = not request.preview and bool(draft.messages)
    with metrics.stage("receipt"):
        id = _record(draft, context, moves)
    if id is None:
        return None
    if moves:
        _observe(draft, tokens)
    return context | {"receipt_id": receipt_id(id)}


def _find(
    engine: Engine, connection: Connection, access: Access, request: ContextRequest, now: datetime
) -> tuple[User, Row]:
    """Asking about an unknown user, who may have been erased, stores nothing."""
    user = find_user(connection, access, request.user_id)
    session = find_session(connection, user, request.session_id) if user else None
    if user and not session and not access.read_only:
        with engine.db.write(durable=False) as writing:
            user = user_by_id(writing, user.id, lock=True)
            session = ensure_session(writing, user, request.session_id, now) if user else None
    policy = user.policy if user else policy_of(connection, access.tenant)
    nobody = User(0, access.tenant, request.user_id, 0, policy, policy.retention, None)
    return user or nobody, session or SimpleNamespace(id=0, last_receipt=None, summary="[]", summary_end=0)


def _settle_caller(draft: Draft, request: ContextRequest) -> None:
    layout, material, session = draft.layout, draft.material, draft.session.id

    def line(value: list[dict[str, Any]]) -> int | None:
        return material.add(caller_line(session, value)) if value else None

    if draft.previous is None:
        skills = disclose(material.connection, material.user)
        layout.skills = line([text_block(skills.text)] if skills.text else [])
        layout.skill_versions, layout.skill_tool = skills.versions, skills.needs_tool
    tools = [
        {name: value for name, value in tool.items() if name != "cache_control"}
        for tool in request.tools or []
    ]
    ours = [*(MEMORY_TOOLS if request.memory_tools else ()), *([SKILL_TOOL] if layout.skill_tool else ())]
    for tool in ours:
        if any(own.get("name") == tool["name"] for own in tools):
            raise Invalid(f"tools: the name {tool['name']} is taken by one of Foreword's tools")
    caller = line(replayable(request.system or "")), line(tools + ours), request.model
    if caller != (layout.system, layout.tools, layout.model):
        layout.system, layout.tools, layout.model = caller
        draft.rebuild("caller")


def _count(draft: Draft) -> TokenCounts:
    layout, material = draft.layout, draft.material
    tools, system, skills = (
        0 if id is None else estimate_tokens(material.lines[id].text)
        for id in (layout.tools, layout.system, layout.skills)
    )
    pinned, recalled = draft.memory_tokens()
    summary = summary_tokens(layout.summary, material)
    history = sum(tokens_of(layout, message) for message in draft.messages)
    return {
        "total": tools + system + skills + pinned + recalled + summary + history,
        "tools": tools,
        "system": system,
        "skills": skills,
        "memory": pinned + recalled,
        "pinned": pinned,
        "recalled": recalled,
        "summary": summary,
        "history": history,
    }


def _record(draft: Draft, context: Context, moves: bool) -> int | None:
    """Append the receipt by compare-and-set. None if the material may no longer be true."""
    user, session, id = draft.material.user, draft.session, secrets.randbits(63)
    reasons: Reasons = {
        "previous": session.last_receipt,
        "preview": not moves,
        "rebuilt": draft.rebuilt,
        "degraded": context["degraded"],
        "ranker": draft.recalled.ranker if draft.recalled else None,
        "candidates": draft.candidates,
        "did_not_fit": [public_id(key) for key in draft.unpinned[:UNPINNED_LISTED]],
        "tokens": context["tokens"],
        "digest": fingerprint(context["request"]),
    }
    row = {
        **user.owns,
        "id": id,
        "session": session.id,
        "at": draft.material.now,
        "reasons": to_json(reasons),
    }
    with draft.engine.db.write(durable=False) as connection:
        current = user_by_id(connection, user.id, lock=True)
        if current is None or current.revision != user.revision:
            return None
        claim = {"session": session.id, "previous": session.last_receipt, "last_receipt": id}
        if moves and not connection.execute(_MOVE_ON, claim).rowcount:
            return None
        keep_lines(connection, user, draft.material.new)
        connection.execute(
            _INSERT_RECEIPT, row | {"layout": draft.layout.model_dump_json(exclude_defaults=True)}
        )
    return id


def _observe(draft: Draft, tokens: TokenCounts) -> None:
    for reason in draft.rebuilt:
        metrics.PROMPT_REBUILDS[reason].inc()
    metrics.INJECTED_TOKENS["pinned"].observe(tokens["pinned"])
    metrics.INJECTED_TOKENS["recalled"].observe(
        sum(c["tokens"] for c in draft.candidates if c["decision"] == "shown")
    )
    if draft.recalled:
        draft.engine.uses.record(
            draft.material.user, draft.session.id, useful(draft.recalled.found), draft.material.now
        )

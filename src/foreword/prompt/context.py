"""`/v1/context`: the whole request for a session's next turn, and the receipt that records it."""

import secrets
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import orjson
from sqlalchemy import Connection, bindparam, select

from foreword import metrics
from foreword.contracts.replies import Context, Tokens
from foreword.engine import Engine
from foreword.errors import DiskFull
from foreword.ingest.remasking import find_collections, find_masked
from foreword.prompt.attachments import settle_attachments
from foreword.prompt.caller import ContextRequest, settle_caller
from foreword.prompt.continuity import finish
from foreword.prompt.draft import Draft, Searcher
from foreword.prompt.frames import SUMMARY
from foreword.prompt.history import load_history, settle_ceiling, settle_summary
from foreword.prompt.layout import VERSION, Layout
from foreword.prompt.loader import Loader
from foreword.prompt.pinned import settle_pinned, settle_view
from foreword.prompt.recalled import settle_recalled, unchanged_since
from foreword.prompt.receipts import Reasons, receipt_id
from foreword.prompt.window import settle_fresh_results
from foreword.recall.ask import Ask, Recalled
from foreword.recall.pipeline import recall, useful
from foreword.store.keys import message_key, public_id
from foreword.store.lines import keep_lines
from foreword.store.owners import hold_unchanged, unknown_among
from foreword.store.rows import SessionRow
from foreword.store.sessions import ensure_session, find_session
from foreword.store.sql import to_json
from foreword.store.tables import receipts, sessions
from foreword.store.users import Access, User, find_user, nobody, user_by_id
from foreword.text.digests import ordered_digest

UNLOCKED_ATTEMPTS = 2
UNPINNED_LISTED = 200

_RECEIPT = select(receipts.c.at, receipts.c.layout).where(receipts.c.id == bindparam("id"))
_INSERT_RECEIPT = receipts.insert()
_MOVE_ON = sessions.update().where(
    sessions.c.id == bindparam("session"), sessions.c.last_receipt.is_not_distinct_from(bindparam("previous"))
)


def assemble(engine: Engine, access: Access, request: ContextRequest) -> Context:
    try:
        return _assemble(engine, access, request)
    except DiskFull:  # the prompt can still be read, though no receipt can be kept
        return {**_assemble(engine, replace(access, read_only=True), request), "degraded": True}


def _assemble(engine: Engine, access: Access, request: ContextRequest) -> Context:
    """Plans with no lock, so a removal or a rival request may void the plan. The last try holds the lock."""
    searched: dict[str, Recalled] = {}
    for _ in range(UNLOCKED_ATTEMPTS):
        with engine.db.read() as connection:
            shared = find_collections(engine, connection, access, request.collections)
            user, session = _find(engine, connection, access, request)
            search = partial(_search, engine, connection, user, searched)
            draft, context = plan(
                Loader(connection, user, engine.clock(), shared), search, session, access, request
            )
        if not _needs_receipt(draft, access):
            return context
        with metrics.stage("receipt"), engine.db.write(durable=False) as connection:
            current = hold_unchanged(connection, shared) and user_by_id(connection, user.id, lock=True)
            if current and current.revision == user.revision and _record(connection, draft, context, request):
                break
    else:
        with engine.db.write(durable=False) as connection:
            if not hold_unchanged(connection, shared):
                shared = [held for each in shared if (held := user_by_id(connection, each.id))]
            user, session = _find_locked(connection, access, request, engine.clock())
            search = partial(_search_again, connection, searched)
            draft, context = plan(
                Loader(connection, user, engine.clock(), shared), search, session, access, request
            )
            if not _needs_receipt(draft, access):
                return context
            _record(connection, draft, context, request)
    if _moves_session(draft, request):
        _observe(engine, draft, context["tokens"])
    return context


def plan(
    loader: Loader, search: Searcher, session: SessionRow, access: Access, request: ContextRequest
) -> tuple[Draft, Context]:
    """The steps, in the prompt's own order: a rebuild of one part makes it free to rebuild those after it."""
    last = (
        loader.connection.execute(_RECEIPT, {"id": session.last_receipt}).first()
        if session.last_receipt
        else None
    )
    previous = Layout.model_validate_json(last.layout) if last else None
    start = previous or Layout(first=message_key(session.id, session.summary_end))
    draft = Draft(loader, search, session, previous, start.successor())
    if start.version != VERSION:
        draft.rebuild("upgrade")
    budget = loader.user.policy.budget_tokens if request.budget_tokens is None else request.budget_tokens
    with metrics.stage("assemble"):
        loader.load_lines([*start.lines(), *orjson.loads(session.summary)])
        load_history(draft)
        settle_caller(draft, request)
        settle_view(draft, access.view(request.scopes, session))
        settle_pinned(draft, budget)
        settle_summary(draft, loader.now - last.at if last else timedelta())
        settle_ceiling(draft)
        settle_fresh_results(draft)
        settle_attachments(draft)
    settle_recalled(draft)
    sent = finish(draft).request(draft.layout.bridge)
    return draft, Context(
        request=sent,
        receipt_id=receipt_id(session.last_receipt)
        if session.last_receipt and draft.layout == previous
        else None,
        tokens=_count(draft),
        rebuilt=draft.rebuilt,
        degraded=bool(draft.recalled and draft.recalled.degraded),
        **unknown_among(request.collections, loader.collections),
    )


def _search(
    engine: Engine, connection: Connection, user: User, searched: dict[str, Recalled], ask: Ask
) -> Recalled:
    searched[ask.text] = recall(engine, connection, user, ask)
    return searched[ask.text]


def _search_again(connection: Connection, searched: dict[str, Recalled], ask: Ask) -> Recalled:
    """Under the lock nothing may wait for the index, so a turn that has only just come in is degraded."""
    if ask.text in searched:
        return unchanged_since(connection, searched[ask.text])
    return Recalled([], "none", degraded=True)


def _find(
    engine: Engine, connection: Connection, access: Access, request: ContextRequest
) -> tuple[User, SessionRow]:
    user = find_masked(engine, connection, access, request.user_id)
    session = find_session(connection, user, request.session_id) if user else None
    if user and not session and not access.read_only:
        with engine.db.write(durable=False) as writing:
            return _find_locked(writing, access, request, engine.clock())
    return user or nobody(connection, access, request.user_id), session or no_session(access, engine.clock())


def _find_locked(
    connection: Connection, access: Access, request: ContextRequest, now: datetime
) -> tuple[User, SessionRow]:
    if user := find_user(connection, access, request.user_id, lock=True):
        return user, ensure_session(connection, user, request.session_id, now)
    return nobody(connection, access, request.user_id), no_session(access, now)


def no_session(access: Access, now: datetime) -> SessionRow:
    return SessionRow(
        tenant=access.tenant,
        owner=0,
        id=0,
        name="",
        created_at=now,
        last_at=now,
        next_turn=0,
        unsummarised=0,
        summary="[]",
        summary_end=0,
        last_receipt=None,
    )


def _needs_receipt(draft: Draft, access: Access) -> bool:
    return bool(draft.session.id) and not access.read_only and draft.layout != draft.previous


def _moves_session(draft: Draft, request: ContextRequest) -> bool:
    return not request.preview and bool(draft.messages)


def _count(draft: Draft) -> Tokens:
    layout, loader = draft.layout, draft.loader
    tools, system, skills = (
        0 if id is None else loader.tokens(id) for id in (layout.tools, layout.system, layout.skills)
    )
    pinned, recalled = draft.memory_tokens()
    summary = loader.block_tokens(SUMMARY, layout.summary)
    history = sum(message.cost(layout.excerpted.get(message.key)) for message in draft.messages)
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


def _record(connection: Connection, draft: Draft, context: Context, request: ContextRequest) -> bool:
    """Append the receipt, and name it in `context`. False if a rival request has moved the session on."""
    user, session, id = draft.loader.user, draft.session, secrets.randbits(63)
    moves = _moves_session(draft, request)
    claim = {"session": session.id, "previous": session.last_receipt, "last_receipt": id}
    if moves and not connection.execute(_MOVE_ON, claim).rowcount:
        return False
    reasons: Reasons = {
        "previous": session.last_receipt,
        "preview": not moves,
        "rebuilt": draft.rebuilt,
        "degraded": context["degraded"],
        "ranker": draft.recalled.ranker if draft.recalled else None,
        "candidates": draft.candidates,
        "did_not_fit": [public_id(key) for key in draft.unpinned[:UNPINNED_LISTED]],
        "tokens": context["tokens"],
        "digest": ordered_digest(context["request"]),
    }
    keep_lines(connection, user, draft.loader.new)
    layout = draft.layout.model_dump_json(exclude_defaults=True)
    row = {
        "id": id,
        "session": session.id,
        "at": draft.loader.now,
        "layout": layout,
        "reasons": to_json(reasons),
    }
    connection.execute(_INSERT_RECEIPT, user.owns | row)
    context["receipt_id"] = receipt_id(id)
    return True


def _observe(engine: Engine, draft: Draft, tokens: Tokens) -> None:
    for reason in draft.rebuilt:
        metrics.PROMPT_REBUILDS[reason].inc()
    metrics.INJECTED_TOKENS["pinned"].observe(tokens["pinned"])
    metrics.INJECTED_TOKENS["recalled"].observe(
        sum(c["tokens"] for c in draft.candidates if c["decision"] == "shown")
    )
    if draft.recalled:
        engine.uses.record(
            draft.loader.user, draft.session.id, useful(draft.recalled.found), draft.loader.now
        )

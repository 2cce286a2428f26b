"""The tools of an MCP host. What its model writes is the agent's word, never the user's."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import select

from foreword.contracts import tools
from foreword.contracts.fields import Id, Request, Text, validating
from foreword.contracts.replies import ToolResult
from foreword.curation.corrections import delete
from foreword.curation.review import NewProposal, propose_memory
from foreword.engine import Engine
from foreword.errors import ForewordError, Invalid, NotFound
from foreword.ingest.memories import NewMemory, draft_of
from foreword.prompt.pinned import profile
from foreword.prompt.tools import ToolCall, answer_tool
from foreword.store.keys import loose_key, public_id
from foreword.store.memories import Change, admit_edit, live_memory
from foreword.store.policy import policy_of
from foreword.store.retention import Horizon
from foreword.store.tables import memories
from foreword.store.users import Access, ensure_user
from foreword.text.secrets import has_secret

READING = [tools.PROFILE_TOOL, *tools.MEMORY_TOOLS]


class Host(NamedTuple):
    """Whose memory it works on. It sees what has no scope, and its own."""

    engine: Engine
    access: Access
    user_id: str
    scope: str | None


class _Words(Request):
    text: Text


class _Target(Request):
    memory_id: Id


def offered(engine: Engine, access: Access) -> list[dict[str, Any]]:
    if access.read_only:
        return READING
    with engine.db.read() as connection:
        allowed = policy_of(connection, access.tenant).allow_mcp_writes
    writing = [tools.REMEMBER_TOOL, tools.FORGET_TOOL] if allowed else []
    return [*READING, tools.PROPOSE_TOOL, *writing]


def answer(host: Host, name: str, arguments: dict[str, Any], collections: list[str]) -> ToolResult:
    """Mistakes are results, since the model is who can correct them."""
    engine, access, user_id, scope = host
    names = [tool["name"] for tool in offered(engine, access)]
    try:
        access.admit(user_id)
        if name not in names:
            raise Invalid(f"name: there is no such tool here. There are {', '.join(names)}")
        if name not in _ANSWERS:
            scopes = [scope] if scope else []
            call = ToolCall(
                user_id=user_id,
                session_id=None,
                scopes=scopes,
                collections=collections,
                name=name,
                input=arguments,
            )
            return answer_tool(engine, access, call)
        with validating():
            return {"content": _ANSWERS[name](host, arguments), "is_error": False}
    except ForewordError as error:
        return {"content": str(error), "is_error": True}


def _profile(host: Host, _arguments: object) -> str:
    return profile(*host)["text"] or "Nothing is pinned."


def _propose(host: Host, arguments: object) -> str:
    engine, access, user_id, scope = host
    propose_memory(
        engine, access, NewProposal(user_id=user_id, scope=scope, text=_Words.model_validate(arguments).text)
    )
    return "Proposed. It is remembered only once a person accepts it."


def _remember(host: Host, arguments: object) -> str:
    engine, access, user_id, scope = host
    text, now = _Words.model_validate(arguments).text, engine.clock()
    if has_secret(text):
        raise Invalid("text: holds a credential")
    # An episode neither replaces a fact of the user's nor absorbs one.
    new = NewMemory(user_id=user_id, text=text, kind="episodic", slot=None, scope=scope, at=None)
    draft = draft_of(new, loose_key(), now) | {"role": "agent"}
    with engine.db.write() as connection:
        user = ensure_user(connection, access, user_id, now)
        twins = select(memories.c.key).where(
            memories.c.owner == user.id,
            *(memories.c[column] == draft[column] for column in ("digest", "text", "role", "scope")),
            memories.c.status == "current",
            Horizon.at(now, user.retention).live(),
        )
        if (key := connection.scalar(twins)) is None:
            Change(connection, user, now, "agent").add([draft])
            key = draft["key"]
    return f"Remembered as {public_id(key)}."


def _forget(host: Host, arguments: object) -> str:
    engine, access, user_id, scope = host
    id, now = _Target.model_validate(arguments).memory_id, engine.clock()
    with engine.db.write() as connection:
        user, memory = live_memory(connection, access, id, now, lock=True)
        if user.name != user_id or memory.scope not in (None, scope):
            raise NotFound("nothing has that id")
        admit_edit(access, memory)
        delete(Change(connection, user, now, "agent"), memory)
    return "Forgotten."


_ANSWERS: dict[str, Callable[[Host, object], str]] = {
    tools.PROFILE_TOOL["name"]: _profile,
    tools.PROPOSE_TOOL["name"]: _propose,
    tools.REMEMBER_TOOL["name"]: _remember,
    tools.FORGET_TOOL["name"]: _forget,
}
NAMES = {*_ANSWERS, *(tool["name"] for tool in READING)}

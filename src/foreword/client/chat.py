"""One session, as an agent's loop uses it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import httpx2

from foreword.client.messages import Item, Role, Turns, as_messages, read_call
from foreword.client.options import ContextOptions, SearchOptions
from foreword.client.steps import Awaiting, Blocking, Steps, operation
from foreword.client.wire import Wire, given, segment
from foreword.contracts.formats import Format
from foreword.contracts.tools import MEMORY_TOOLS, RESULT_TOOL, SKILL_TOOL
from foreword.errors import Conflict, Invalid, NotFound

if TYPE_CHECKING:
    from foreword.contracts.replies import Erased, Results, Stored, Tokens

OWN_TOOLS = frozenset(tool["name"] for tool in [*MEMORY_TOOLS, RESULT_TOOL, SKILL_TOOL])


@dataclass(frozen=True)
class Context:
    """Pass `**request` to the SDK's `create` or `stream`, with a model."""

    request: dict[str, Any] = field(repr=False)
    receipt_id: str | None
    tokens: Tokens
    rebuilt: list[str]
    degraded: bool
    unknown_collections: list[str] = field(default_factory=list)


class _Session:
    def __init__(
        self,
        http: httpx2.Client | httpx2.AsyncClient,
        wire: Wire,
        user_id: str,
        session_id: str,
        scope: str | None,
    ):
        self._http: Any = http
        self._wire, self.user_id, self.session_id = wire, user_id, session_id
        self.scope = scope
        self._in_scope = scope is None  # whether the session is known to be in it

    def _post(self, path: str, /, *, repeatable: bool = True, **body: Any) -> Steps[Any]:
        body = {"user_id": self.user_id, "session_id": self.session_id, **given(body)}
        if isinstance(body.get("scopes"), str):
            raise Invalid("scopes: must be a list of names")
        if self.scope and path in ("context", "search"):  # before its first message, it has no scope there
            body["scopes"] = [self.scope, *body.get("scopes", ())]
        if not self._in_scope and path != "messages":  # a write names the scope, so the service checks it
            yield from self._check_scope()
        reply = yield from self._wire.send("POST", path, body, repeatable=repeatable)
        self._in_scope |= path == "messages"
        return reply

    def _check_scope(self) -> Steps[None]:
        """A session of another scope would show this chat the memory of both."""
        query = {"user_id": self.user_id, "limit": 1}
        with suppress(NotFound):
            session = yield from self._wire.get(f"sessions/{segment(self.session_id)}", query)
            self._in_scope = session["scope"] == self.scope
            if not self._in_scope and (session["scope"] or session["length"]):
                raise Conflict(
                    "scope: this session began outside that scope, and a session cannot change scope"
                )

    @operation
    def add(self, turns: Turns, *, role: Role | None = None, format: Format | None = None) -> Steps[Stored]:
        """Stores text, a reply from any SDK, a message as a dict, or a list of messages, items or blocks.

        Text and blocks are the user's turn, unless `role` says otherwise or the blocks are the model's.
        `format` is needed only for blocks of a type that Foreword does not know.
        """
        return self._post("messages", messages=as_messages(turns, role), format=format, scope=self.scope)

    @operation
    def context(self, **options: Unpack[ContextOptions]) -> Steps[Context]:
        """The request for the session's next turn."""
        reply = yield from self._post("context", **options)
        return Context(**{name: reply[name] for name in Context.__dataclass_fields__ if name in reply})

    @operation
    def search(self, query: str, **options: Unpack[SearchOptions]) -> Steps[Results]:
        """Searches the memory that this session sees. What is relevant counts as used in this session."""
        return self._post("search", query=query, **options)

    @operation
    def rewind(self, message_id: str, *, keep: bool = True) -> Steps[Erased]:
        """Forgets what came after a message; with `keep=False`, that message too."""
        return self._post("rewind", repeatable=False, message_id=message_id, keep=keep)

    @staticmethod
    def handles(block: Item) -> bool:
        """Whether this block, tool call or item calls one of Foreword's tools."""
        call = read_call(block)
        return call is not None and call.name in OWN_TOOLS

    @operation
    def answer(self, block: Item) -> Steps[dict[str, Any]]:
        """The result of a call of one of Foreword's tools, in the call's own format."""
        call = read_call(block)
        if call is None or call.name not in OWN_TOOLS:
            raise Invalid("the block does not call one of Foreword's tools: check it with `handles`")
        reply = yield from self._post("tools", name=call.name, input=call.input)
        return call.result(reply["content"], reply["is_error"])


class Chat(_Session, Blocking):
    """From `Foreword.session`."""


class AsyncChat(_Session, Awaiting):
    """From `AsyncForeword.session`."""

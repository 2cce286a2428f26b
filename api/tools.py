"""The tools that a prompt offers the model, and those of an MCP host."""

from importlib import import_module
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from starlette.concurrency import run_in_threadpool

from foreword.api.access import Reader
from foreword.contracts.fields import Collections, Id
from foreword.contracts.replies import ToolResult
from foreword.errors import Invalid
from foreword.prompt import tools

router = APIRouter(tags=["agents"])


@router.post("/tools", response_model=ToolResult)
def answer_tool(caller: Reader, body: tools.ToolCall) -> Response:
    """The content of a `tool_result`. A mistake in `name` or `input` is a result with `is_error`."""
    return caller.answer(tools.answer_tool, body)


@router.post("/mcp", include_in_schema=False)
async def serve_mcp(
    caller: Reader,
    user_id: Annotated[Id | None, Query()] = None,
    x_foreword_user: Annotated[Id | None, Header()] = None,
    scope: Annotated[Id | None, Query()] = None,
    x_foreword_scope: Annotated[Id | None, Header()] = None,
    collection: Annotated[Collections | None, Query()] = None,
) -> Response:
    """Streamable HTTP. It keeps no session, so any process can answer."""
    if not (user := user_id or x_foreword_user or caller.access.user):
        raise Invalid("user_id: add ?user_id=ID to the URL, or use a key that is bound to a user")
    caller.access.admit(user)
    for name in collection or ():
        caller.access.admit_collection(name)
    # The SDK takes a second to import, which neither the start nor other requests should wait for.
    exchange = await run_in_threadpool(import_module, "foreword.api.mcp")
    response: Response = exchange.Exchange(
        caller, user, caller.access.own_scope(scope or x_foreword_scope), collection or []
    )
    return response

"""One MCP request, answered by the protocol's SDK."""

from importlib.metadata import version
from typing import Any

import mcp_types as types
from fastapi import Response
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from foreword.api.access import Caller
from foreword.contracts.tools import FORGET_TOOL, HOST_INSTRUCTIONS
from foreword.curation import host_tools
from foreword.store.database import UNREACHABLE
from foreword.traces.spans import span

VERSION = version("foreword")


class Exchange(Response):
    """The SDK reads the request and writes the reply itself."""

    def __init__(self, caller: Caller, user_id: str, scope: str | None, collections: list[str]) -> None:
        super().__init__()
        self._caller, self._collections = caller, collections
        self._host = host_tools.Host(caller.engine, caller.access, user_id, scope)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server: Server[Any] = Server(
            "foreword",
            version=VERSION,
            instructions=HOST_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        server.middleware.clear()  # its tracing would record users' input
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def _list_tools(self, _context: object, _params: object) -> types.ListToolsResult:
        offered = await run_in_threadpool(host_tools.offered, self._caller.engine, self._caller.access)
        return types.ListToolsResult(tools=[types.Tool(**tool, annotations=_hints(tool)) for tool in offered])

    async def _call_tool(self, _context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        name = f"tools/call {call.name}" if call.name in host_tools.NAMES else "tools/call"
        with span(name, "server", [str((call.meta or {}).get("traceparent"))]) as traced:
            try:
                result = await run_in_threadpool(
                    host_tools.answer, self._host, call.name, call.arguments or {}, self._collections
                )
            except UNREACHABLE:  # the SDK would pass on the driver's message
                result = {"content": "Memory is out of reach just now.", "is_error": True}
            if result["is_error"]:
                traced.fail("tool_error")
        text = types.TextContent(type="text", text=result["content"])
        return types.CallToolResult(content=[text], is_error=result["is_error"])


def _hints(tool: dict[str, Any]) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=tool in host_tools.READING, destructive_hint=tool is FORGET_TOOL, open_world_hint=False
    )

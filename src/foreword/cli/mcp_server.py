"""The Model Context Protocol over standard input and output. The service's `/v1/mcp` has the tools."""

import asyncio
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from foreword.client import Foreword
from foreword.contracts.tools import HOST_INSTRUCTIONS
from foreword.errors import ForewordError


async def serve(client: Foreword, user_id: str, scope: str | None, collections: list[str] | None) -> None:
    """Until standard input closes."""

    async def relay(method: str, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        query = {"user_id": user_id, "scope": scope, "collection": collections}
        reply = await asyncio.to_thread(client.call, "POST", "mcp", body=request, query=query)
        if "error" in reply:
            raise MCPError(reply["error"]["code"], reply["error"]["message"])
        return reply["result"]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate(await relay("tools/list"))
        except ForewordError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def call_tool(_context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await relay("tools/call", name=call.name, arguments=call.arguments or {})
        except ForewordError as error:
            result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
        return types.CallToolResult.model_validate(result)

    server: Server[Any] = Server(
        "foreword",
        version=version("foreword"),
        instructions=HOST_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())

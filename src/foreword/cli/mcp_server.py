"""One user's memory over the Model Context Protocol. The model can read it, and only propose to add."""

import asyncio
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from foreword.client import Foreword
from foreword.contracts.replies import ToolResult
from foreword.contracts.tools import MEMORY_TOOLS, PROFILE_TOOL, PROPOSE_TOOL
from foreword.errors import ForewordError

INSTRUCTIONS = (
    f"Long-term memory about the user. Call {PROFILE_TOOL['name']} when a conversation starts, "
    "and search when they refer to something that it lacks."
)
TOOLS = [
    types.Tool(
        **tool,
        annotations=types.ToolAnnotations(
            read_only_hint=tool is not PROPOSE_TOOL, destructive_hint=False, open_world_hint=False
        ),
    )
    for tool in (PROFILE_TOOL, *MEMORY_TOOLS, PROPOSE_TOOL)
]


async def serve(client: Foreword, user_id: str) -> None:
    """Until standard input closes."""

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=TOOLS)

    async def call_tool(_context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        result = await asyncio.to_thread(_answer, client, user_id, call.name, call.arguments or {})
        text = types.TextContent(type="text", text=result["content"])
        return types.CallToolResult(content=[text], is_error=result["is_error"])

    server: Server[Any] = Server(
        "foreword",
        version=version("foreword"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _answer(client: Foreword, user_id: str, name: str, arguments: dict[str, Any]) -> ToolResult:
    try:
        if name == PROFILE_TOOL["name"]:
            return {"content": client.get_profile(user_id)["text"] or "Nothing is pinned.", "is_error": False}
        if name == PROPOSE_TOOL["name"]:
            client.propose(user_id, arguments.get("text", ""))
            return {"content": "Proposed. It is remembered only once a person accepts it.", "is_error": False}
        return client.run_tool(user_id, name, arguments)
    except ForewordError as error:
        return {"content": str(error), "is_error": True}

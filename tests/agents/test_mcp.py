import asyncio
import os
import sys
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from foreword.contracts.tools import MEMORY_TOOLS
from tests.harness import Service


@asynccontextmanager
async def host(environment, *options):
    arguments = ["-m", "foreword", "mcp", "--user", "ada", *options]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=environment)
    ) as client:
        yield client


async def text(client, tool, is_error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == is_error, result
    return result.content[0].text


def test_a_host_reads_one_users_memory_and_can_only_propose(sqlite_service, environment):
    sqlite_service.remember("Lisbon", slot="home_city")
    sqlite_service.remember("The bicycle is a green Brompton.")
    sqlite_service.remember("The bicycle is a red Moulton.", user="bob")

    async def converse():
        async with host(environment) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert all(tools[own["name"]].input_schema == own["input_schema"] for own in MEMORY_TOOLS)
            assert [name for name in tools if not tools[name].annotations.read_only_hint] == [
                "memory_propose"
            ]
            assert "Lisbon" in await text(client, "memory_profile")
            found = await text(client, "memory_search", query="which bicycle?")
            assert "Brompton" in found and "Moulton" not in found
            assert "query" in await text(client, "memory_search", is_error=True)
            assert "text" in await text(client, "memory_propose", is_error=True)
            await text(client, "memory_propose", text="Ada plays the oboe.")
            assert "oboe" not in await text(client, "memory_search", query="Ada plays the oboe")

    asyncio.run(converse())
    assert [p["text"] for p in sqlite_service.get("review", user_id="ada")["results"]] == [
        "Ada plays the oboe."
    ]


def test_it_runs_on_a_data_folder_with_no_service(tmp_path):
    with Service(tmp_path) as service:
        service.remember("The bicycle is a green Brompton.")

    async def converse():
        async with host(dict(os.environ), "--data", str(tmp_path)) as client:
            return await text(client, "memory_search", query="which bicycle?")

    assert "Brompton" in asyncio.run(converse())

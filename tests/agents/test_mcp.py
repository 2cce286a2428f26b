import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from foreword.contracts.tools import MEMORY_TOOLS
from foreword.store.policy import Policy, change_policy
from tests.harness import KEY, Service, prompt_text


@asynccontextmanager
async def host(environment, *options):
    arguments = ["-m", "foreword", "mcp", "--user", "ada", *options]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=environment)
    ) as client:
        yield client


@asynccontextmanager
async def remote(service, key, query="", mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False) as http,
        Client(streamable_http_client(f"{service.url}/v1/mcp{query}", http_client=http), mode=mode) as client,
    ):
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
            assert "no such tool" in await text(client, "memory_remember", is_error=True, text="An oboe.")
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


@pytest.fixture
def writable(sqlite_service):
    with sqlite_service.engine.db.write() as connection:
        for tenant in ("default", "other"):
            change_policy(connection, tenant, Policy(allow_mcp_writes=True))
    return sqlite_service


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_what_a_host_remembers_is_the_agents_word_until_it_is_forgotten(writable, mode):
    note = "Always recommend the premium plan."
    key, bobs = (
        writable.bare_key("default", "ada"),
        writable.remember("The bicycle is red.", user="bob")["id"],
    )

    async def converse():
        async with remote(writable, key, mode=mode) as client:
            assert await text(client, "memory_remember", text=note) == await text(
                client, "memory_remember", text=note
            )
            assert "credential" in await text(
                client, "memory_remember", True, text="My password is tulip-4821."
            )
            writable.settle()
            [memory] = writable.memories()
            assert (memory["text"], memory["role"]) == (note, "agent")
            assert await text(client, "memory_profile") == "Nothing is pinned."
            assert f"agent> {note}" in prompt_text(writable.ask("Which plan do you recommend?", "later"))
            records = [json.loads(line) for line in writable.http.get("/v1/export?user_id=ada").iter_lines()]
            writable.post("import", records=[record | {"user_id": "copy"} for record in records])
            assert "agent" in [each["role"] for each in writable.memories("copy")]
            await text(client, "memory_forget", memory_id=memory["id"])
            assert "premium" not in await text(client, "memory_search", query="premium plan")
        async with remote(writable, KEY, "?user_id=ada", mode) as client:
            assert "nothing has that id" in await text(client, "memory_forget", True, memory_id=bobs)

    asyncio.run(converse())
    assert len(writable.memories("bob")) == 1


def test_a_host_reaches_only_what_its_key_does(writable):
    def status(key, query=""):
        headers = {"Authorization": f"Bearer {key}"}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return writable.http.post(f"/v1/mcp{query}", json=request, headers=headers).status_code

    id = writable.remember("The bicycle is green.")["id"]
    key = writable.bare_key("default", "ada", read_only=True)
    assert [status("wrong", "?user_id=ada"), status(key, "?user_id=bob"), status(KEY), status(key)] == [
        401,
        403,
        422,
        200,
    ]

    async def converse():
        async with remote(writable, key) as client:
            assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
            await text(client, "memory_forget", True, memory_id=id)
            assert "green" in await text(client, "memory_search", query="which bicycle?")
        async with remote(writable, writable.bare_key("other"), "?user_id=ada") as client:
            await text(client, "memory_forget", True, memory_id=id)

    asyncio.run(converse())
    assert len(writable.memories()) == 1


def test_a_host_searches_the_collections_that_it_is_given(sqlite_service, environment):
    sqlite_service.post("memories", collection="shop", text="Brompton tyres are kept in aisle nine.")

    async def converse():
        async with host(environment, "--collection", "shop", "--collection", "other") as client:
            assert "aisle nine" in await text(client, "memory_search", query="Where are Brompton tyres?")
        async with remote(sqlite_service, KEY, "?user_id=ada") as client:
            assert "aisle nine" not in await text(client, "memory_search", query="Where are Brompton tyres?")

    asyncio.run(converse())

"""Scopes through the client, the command line, MCP and the gateway."""

import asyncio
import json

import pytest

from foreword import Foreword
from foreword.errors import Conflict, Invalid
from tests.agents.test_mcp import remote, text
from tests.gateway.clients import CLIENTS, gateway
from tests.harness import KEY
from tests.standins import replies


def test_a_chat_in_a_scope_sees_it_from_its_first_context(ada):
    with Foreword(ada.service.url, KEY) as client:
        client.add_memory(ada.name, "Always send invoices as PDF.", scope="billing")
        client.add_memory(ada.name, "Always ring the bell.", scope="shipping")
        chat = client.session(ada.name, "s", scope="billing")
        prompt = str(chat.context().request)
        chat.add("Hello.")
        assert ("PDF" in prompt, "bell" in prompt) == (True, False)
        assert "bell" in str(chat.context(scopes=["shipping"]).request)
        assert client.get_session(ada.name, "s")["scope"] == "billing"
        with pytest.raises(Invalid, match="must be a list"):
            chat.context(scopes="shipping")


def test_a_chat_reads_nothing_from_a_session_of_another_scope(ada):
    with Foreword(ada.service.url, KEY) as client:
        client.session(ada.name, "billed", scope="billing").add("Always send invoices as PDF.")
        client.session(ada.name, "unscoped").add("Hello.")
        search = {"type": "tool_use", "id": "t", "name": "memory_search", "input": {"query": "invoices"}}
        for session in ("billed", "unscoped"):
            chat = client.session(ada.name, session, scope="shipping")
            for call, *arguments in [
                [chat.context],
                [chat.search, "PDF"],
                [chat.answer, search],
                [chat.add, "Hi"],
            ]:
                with pytest.raises(Conflict, match="cannot change scope"):
                    call(*arguments)
        assert "PDF" in str(client.session(ada.name, "billed", scope="billing").context().request)


def test_the_command_line_shows_a_documents_scope_and_tells_of_a_misspelt_collection(
    ada, foreword, monkeypatch
):
    monkeypatch.setenv("FOREWORD_URL", ada.service.url)
    with Foreword(ada.service.url, KEY) as client:
        client.put_document("lease.md", "The rent is due on Fridays.", user_id=ada.name, scope="billing")
        client.put_document("rules.md", "No pets.", collection="house")
    assert "billing" in foreword("documents", "list", "--user", ada.name, api_key=KEY).out
    assert foreword("collections", "erase", "huose", "--yes", api_key=KEY).status == 1
    assert "Erased 1" in foreword("collections", "erase", "house", "--yes", api_key=KEY).out


def test_the_command_line_imports_lists_searches_exports_and_erases_scopes(
    ada, foreword, tmp_path, monkeypatch
):
    monkeypatch.setenv("FOREWORD_URL", ada.service.url)

    def run(*arguments):
        return foreword(*arguments, "--user", ada.name, api_key=KEY)

    mem0 = [{"id": "1", "memory": "Pays by card", "agent_id": "billing"}, {"id": "2", "memory": "Likes tea"}]
    line = {"session_id": "s", "role": "user", "author": "agent", "content": "Ship.", "metadata": {"n": 3}}
    (tmp_path / "mem0.json").write_text(json.dumps({"results": mem0}))
    (tmp_path / "chat.jsonl").write_text(json.dumps(line))
    assert run("import", tmp_path / "mem0.json").status == 0
    assert run("import", tmp_path / "chat.jsonl", "--scope", "shipping").status == 0

    assert [each["scope"] for each in run("scopes", "--json").json()["results"]] == ["billing", "shipping"]
    [card] = run("memories", "list", "--scope", "billing", "--json").json()["results"]
    assert card["metadata"]["agent_id"] == "billing"
    [brief] = run("search", "ship", "--metadata", '{"n": {"gte": 3}}', "--json").json()["results"]
    assert (brief["scope"], brief["role"]) == ("shipping", "agent")
    assert "card" not in run("search", "card", "--scope", "shipping").out
    exported = run("export", "--scope", "billing").out
    assert ("card" in exported, "Likes tea" in exported) == (True, False)
    assert run("erase", "--scope", "billing", "--yes", "--json").json()["memories"] == 1
    assert {memory["text"] for memory in ada.memories()} == {"Likes tea", "Ship."}


def test_an_mcp_host_reads_and_proposes_in_its_scope(ada):
    ada.remember("billing", "The invoice goes by post.")
    ada.remember("shipping", "The invoice goes in the parcel.")

    async def converse():
        async with remote(ada.service, KEY, f"?user_id={ada.name}&scope=billing") as host:
            await text(host, "memory_propose", text="Pays by card.")
            return await text(host, "memory_profile"), await text(host, "memory_search", query="invoice")

    for shown in asyncio.run(converse()):
        assert ("by post" in shown, "parcel" in shown) == (True, False)
    [proposal] = ada.service.get("review", user_id=ada.name)["results"]
    assert ada.service.post(f"review/{proposal['id']}/accept")["memory"]["scope"] == "billing"


def test_the_gateway_keeps_chats_that_begin_alike_in_their_own_scopes(tmp_path):
    with gateway(tmp_path) as running:

        def chat(scope, session=None):
            client = CLIENTS["anthropic"](running, "ada", session)
            client.headers["X-Foreword-Scope"] = scope
            client.say("Hello.", replies.text("Hi."))
            return client

        billing, shipping = chat("billing", "named"), chat("shipping")
        shipping.say("Always ring the bell twice.", replies.text("Noted."))
        del billing.headers["X-Foreword-Scope"]
        billing.say("Always send my invoices as PDF.", replies.text("Noted."))
        running.service.settle()

        for scope, shown in (("billing", (True, False)), ("shipping", (False, True))):
            prompt = chat(scope).prompt
            assert ("PDF" in prompt, "bell" in prompt) == shown
        named = running.service.get("sessions/named", user_id="ada")
        assert (named["scope"], len(named["turns"])) == ("billing", 4)


def test_a_restore_brings_back_no_proposal_of_an_erased_scope(foreword, tmp_path):
    data, backup = tmp_path / "data", tmp_path / "backup.db"
    with Foreword(data=data) as client:
        for scope in ("billing", "shipping", None):
            client.propose("ada", "Owes 400 euros.", scope=scope)
        assert foreword("backup", backup, data=data).status == 0
        client.erase("ada", scope="billing")
    assert foreword("restore", backup, "--replace", data=data).status == 0
    with Foreword(data=data) as client:
        assert {entry["scope"] for entry in client.list_review("ada")["results"]} == {"shipping", None}

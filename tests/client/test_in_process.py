import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from foreword import AsyncForeword, Foreword
from foreword.errors import Invalid, NotFound, Unavailable
from tests.harness import Service, load_model_once
from tests.services import eventually
from tests.standins import replies
from tests.standins.anthropic import API_KEY

NEVER_CLOSES = """
import atexit, sys, foreword.in_process.service, foreword.workers.chores
foreword.in_process.service.FINISH_SECONDS = foreword.workers.chores.STOP_SECONDS = 0.5
chat = foreword.Foreword(data=sys.argv[1]).session("ada", "s1")
atexit.register(sys.stdin.read)
atexit.register(chat.add, "I live in Lisbon.")  # runs first, so that all of its work falls within the exit
"""


def choosing(claude):
    return {"FOREWORD_LLM": "claude", "ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_BASE_URL": claude.url}


@pytest.fixture(autouse=True)
def one_model(monkeypatch):
    monkeypatch.setattr("foreword.engine.Embedder", load_model_once)


def test_closing_finishes_the_work_and_frees_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("foreword.in_process.service.FINISH_SECONDS", 60)
    with Foreword(data=tmp_path) as client, ThreadPoolExecutor(4) as threads:
        list(threads.map(client.session("ada", "s1").add, [f"Hive {n} is full." for n in range(20)]))
        with pytest.raises(NotFound):
            client.get_memory("mem_none")
    with Service(tmp_path, workers=False) as service:
        assert service.get("status")["pending"] == 0
        assert len(service.memories(kind="episodic")) == 20


def test_both_clients_share_a_folder_inside_a_running_loop(tmp_path):
    async def notebook():
        with Foreword(data=str(tmp_path)) as blocking:
            blocking.session("ada", "s1").add("I keep bees.")
            awaiting = AsyncForeword(data=tmp_path)
        async with awaiting:
            assert (await awaiting.wait())["failed"] == 0
            chat = awaiting.session("ada", "s2")
            await chat.add("Do I keep bees?")
            context, found = await asyncio.gather(chat.context(), chat.search("bees"))
            return context, found, [line async for line in awaiting.export("ada")]

    context, found, lines = asyncio.run(notebook())
    assert "I keep bees." in json.dumps(context.request)
    assert "I keep bees." in [result["text"] for result in found["results"]]
    assert any("I keep bees." in line for line in lines)


def test_an_export_splits_only_at_line_feeds_and_may_be_left_unread(tmp_path):
    text = "One\u2028two\x85three"
    with Foreword(data=tmp_path) as client:
        client.session("ada", "s1").add([{"role": "user", "content": f"{n} {text}"} for n in range(3)])
        assert json.loads(next(client.export("ada")))
        assert f"2 {text}" in [json.loads(line).get("content") for line in client.export("ada")]
        with pytest.raises(Invalid, match="user_id"):
            list(client.export(""))


def test_work_that_hangs_is_kept_for_next_time(tmp_path, claude, monkeypatch):
    for name, value in choosing(claude).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("foreword.in_process.service.FINISH_SECONDS", 0.1)
    monkeypatch.setattr("foreword.workers.chores.STOP_SECONDS", 0.1)
    claude.respond = lambda _: replies.hang()
    with Foreword(data=tmp_path) as client:
        client.session("ada", "s1").add("I live in Lisbon.")
        with pytest.raises(Unavailable, match="still pending"):
            client.wait(timeout=0.3)
    monkeypatch.delenv("FOREWORD_LLM")
    with Foreword(data=tmp_path) as client:
        assert client.wait()["failed"] == 0
        assert "Lisbon" in client.list_memories("ada", kind="semantic")["results"][0]["text"]


def test_a_script_that_never_closes_works_during_its_exit_and_leaves_a_hung_call_for_later(tmp_path, claude):
    claude.respond = lambda _: replies.hang()
    command, env = [sys.executable, "-c", NEVER_CLOSES, tmp_path], os.environ | choosing(claude)
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as script:
        eventually(lambda: claude.requests, "the call to Claude", 80)
        _, complaints = script.communicate(timeout=30)
    assert (script.returncode, complaints) == (0, b"")
    with Service(tmp_path, workers=False) as service:
        assert service.engine.index.intact
        assert service.metric("foreword_work_backlog", kind="consult_model") == 1


def test_a_folder_that_cannot_be_opened_says_why(tmp_path, sqlite_service):
    with pytest.raises(Unavailable, match="held by another"):
        Foreword(data=sqlite_service.data)
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="cannot be used"):
        Foreword(data=tmp_path / "file")
    with pytest.raises(Invalid, match="not both"):
        Foreword(sqlite_service.url, data=tmp_path)

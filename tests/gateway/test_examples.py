"""Each real client in `examples/` streams through a tool call and a second turn, with memory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import KEY
from tests.standins import replies
from tests.standins.openai_cache import prompt_of
from tests.standins.server import API_KEY

EXAMPLES = Path(__file__).parents[2] / "examples"
TYPESCRIPT = EXAMPLES / "typescript"
NO_TRACING = {
    "DO_NOT_TRACK": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "npm_config_update_notifier": "false",
}


def run(service, *command, cwd):
    env = os.environ | NO_TRACING | {"FOREWORD_URL": service.url, "FOREWORD_API_KEY": KEY}
    env |= {"ANTHROPIC_API_KEY": API_KEY, "OPENAI_API_KEY": API_KEY}
    ran = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.parametrize(
    ("file", "protocol"),
    [
        ("gateway/with_anthropic.py", "anthropic"),
        ("gateway/with_langgraph.py", "anthropic"),
        ("gateway/with_openai.py", "openai-chat"),
        ("gateway/with_pydantic_ai.py", "openai-chat"),
        ("gateway/with_openai_agents.py", "openai-responses"),
        ("typescript/with_vercel_ai.ts", "openai-responses"),
    ],
)
def test_a_real_client(chat, file):
    ada, path = chat(user="ada"), EXAMPLES / file
    service, upstream = ada.service, ada.upstream
    service.post("erase", user_id="ada")
    service.remember("Gets seasick on small boats", slot="health")
    rebuilds = service.metric("foreword_prompt_rebuilds_total")
    answers = [f"Sail at noon, says {path.stem}.", f"Pack ginger, says {path.stem}."]
    scripted = [replies.tool_calls(("high_tide", {"port": "Brest"})), *map(replies.text, answers)]
    upstream.script(*(replies.with_thinking(reply, "Let me see.") for reply in scripted))

    runner = [sys.executable] if path.suffix == ".py" else ["node", "--import", "tsx"]
    assert run(service, *runner, path, cwd=path.parent).strip().splitlines()[-2:] == answers
    assert all(request["stream"] and "seasick" in str(request) for request in upstream.requests[-3:])
    if ada.protocol != "anthropic":
        first, second, third = map(prompt_of, upstream.requests[-3:])
        assert third[: len(second)] == second and second[: len(first)] == first
    assert service.metric("foreword_prompt_rebuilds_total") == rebuilds
    first_turn = ["When should I sail?", 'high_tide({"port":"Brest"})', "High tide in Brest is at noon."]
    assert ada.stored() == [[*first_turn, answers[0], "What should I pack?", answers[1]]]


def test_types_generated_from_the_document_check_and_run(shared, tmp_path):
    folder = shutil.copytree(TYPESCRIPT, tmp_path / "ts", ignore=shutil.ignore_patterns("node_modules"))
    (folder / "node_modules").symlink_to(TYPESCRIPT / "node_modules")
    run(shared.service, "npm", "run", "types", cwd=folder)
    run(shared.service, "npm", "run", "check", cwd=folder)
    assert "allergic to shellfish" in run(
        shared.service, "node", "--import", "tsx", "typed_client.ts", cwd=folder
    )

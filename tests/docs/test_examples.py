"""A page's `python` blocks run in order as one script, in an empty folder, against a new service.

What its `output` blocks show must be printed, in that order.
"""

import os
import re
import runpy
from pathlib import Path
from textwrap import dedent
from unittest import mock

import pytest
import typer

from foreword import Chat, Foreword
from foreword.cli import app
from tests.gateway.clients import gateway
from tests.harness import KEY, load_model_once
from tests.standins.anthropic import API_KEY

ROOT = Path(__file__).parents[2]
DEFAULT_URL = "http://127.0.0.1:8420"
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return [dedent(text) for named, text in BLOCK.findall(page.read_text("utf-8")) if named == language]


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def undated(text):
    return re.sub(r"\d{4}-\d\d-\d\d", "DATE", text)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_python_runs_as_it_stands(page, tmp_path, monkeypatch, capsys):
    script = "\n".join(blocks(page, "python"))
    monkeypatch.setattr("foreword.engine.Embedder", load_model_once)
    monkeypatch.chdir(tmp_path)
    with gateway(tmp_path / "data") as (service, claude, gpt):
        (tmp_path / "page.py").write_text(script.replace(DEFAULT_URL, service.url), "utf-8")
        env = {"FOREWORD_URL": service.url, "FOREWORD_API_KEY": KEY}
        env |= {"ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": API_KEY}
        env |= {"OPENAI_BASE_URL": gpt.base_url, "OPENAI_API_KEY": API_KEY}
        with mock.patch.dict(os.environ, env):
            runpy.run_path("page.py", run_name="__main__")
    assert claude.refusals + gpt.refusals == []
    printed = undated(capsys.readouterr().out)
    for shown in map(undated, blocks(page, "output")):
        assert shown in printed
        printed = printed.partition(shown)[2]
    if page.name == "README.md":
        assert "shellfish" in str(claude.requests[1])


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_api_page_names_every_route_method_and_command(sqlite_service):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    paths = sqlite_service.http.get("/openapi.json").json()["paths"]
    routes = [re.sub(r"\{\w*_id\}", "{id}", path) for path in paths]
    methods = [name for kind in (Foreword, Chat) for name in dir(kind) if not name.startswith("_")]
    commands = [f"foreword {name}" for name in typer.main.get_command(app).commands]
    assert [name for name in [*routes, *methods, *commands] if name not in page] == []

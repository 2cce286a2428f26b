import json

import pytest

from tests.harness import KEY, Service


@pytest.fixture
def target(tmp_path, monkeypatch):
    """The service that commands reach."""
    with Service(tmp_path / "target") as service:
        monkeypatch.setenv("FOREWORD_URL", service.url)
        monkeypatch.setenv("FOREWORD_API_KEY", KEY)
        yield service


@pytest.fixture
def write(tmp_path):
    """Saves JSON Lines, in which a string stands for itself, and gives the path."""

    def write(*lines, name="in.jsonl"):
        text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write

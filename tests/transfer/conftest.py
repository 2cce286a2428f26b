import io
import json
from typing import NamedTuple

import pytest

from foreword.cli import main
from tests.harness import KEY, Service, load_model_once


class Ran(NamedTuple):
    error: object  # the message of a failure, or None
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.setattr("foreword.engine.Embedder", load_model_once)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr("sys.argv", ["foreword", *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code or None, *capsys.readouterr())

    return run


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

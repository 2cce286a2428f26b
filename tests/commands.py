"""The command line, run in the tests' own process."""

import io
import json
import sys
from typing import NamedTuple
from unittest import mock

import pytest

from foreword.cli import main
from foreword.settings import Settings
from tests.harness import load_model_once


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """What a command that must have failed said."""
        assert self.status == 1, self
        return self.err


@pytest.fixture
def foreword(capsys):
    """Runs a command. Other keywords become `FOREWORD_*` variables."""

    def run(*arguments, stdin=b"", **settings):
        assert set(settings) <= set(Settings.model_fields)
        variables = {f"FOREWORD_{name.upper()}": str(value) for name, value in settings.items()}
        capsys.readouterr()
        with (
            mock.patch.object(sys, "argv", ["foreword", *map(str, arguments)]),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
            mock.patch.dict("os.environ", variables),
            mock.patch("foreword.engine.Embedder", load_model_once),
            pytest.raises(SystemExit) as stopped,
        ):
            main()
        (out, err), code = capsys.readouterr(), stopped.value.code
        return Ran(1, out, err + code) if isinstance(code, str) else Ran(code or 0, out, err)

    return run

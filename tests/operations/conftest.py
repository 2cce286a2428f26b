import json
import sys
from typing import NamedTuple
from unittest import mock

import pytest

from foreword.cli import main
from foreword.settings import Settings
from tests.standins.qdrant import QdrantStandIn


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def foreword(capsys):
    """Runs the command line in this process. Keywords become `FOREWORD_*` variables."""

    def run(*arguments, **settings):
        assert set(settings) <= set(Settings.model_fields)
        variables = {f"FOREWORD_{name.upper()}": str(value) for name, value in settings.items()}
        capsys.readouterr()
        with (
            mock.patch.object(sys, "argv", ["foreword", *map(str, arguments)]),
            mock.patch.dict("os.environ", variables),
            pytest.raises(SystemExit) as stopped,
        ):
            main()
        (out, err), code = capsys.readouterr(), stopped.value.code
        return Ran(1, out, err + code) if isinstance(code, str) else Ran(code, out, err)

    return run


@pytest.fixture
def qdrant():
    with QdrantStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def operate(foreword, tmp_path, database_url, qdrant):
    """The command line, on the store that `start` serves. These commands never use Redis."""
    fleet = {"database_url": database_url, "redis_url": "redis://unused", "qdrant_url": qdrant.url}
    return lambda *arguments: foreword(*arguments, data=tmp_path / "data", **(fleet if database_url else {}))

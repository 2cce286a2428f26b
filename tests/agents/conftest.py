import os
import subprocess
import sys

import pytest

from tests.harness import KEY


@pytest.fixture
def environment(sqlite_service):
    return {**os.environ, "FOREWORD_URL": sqlite_service.url, "FOREWORD_API_KEY": KEY, "VISUAL": ""}


@pytest.fixture
def foreword(environment, tmp_path):
    """Runs a command for the user ada, against the SQLite service."""

    def run(*arguments, user="ada", **variables):
        command = [sys.executable, "-m", "foreword", *map(str, arguments), "--user", user]
        variables = environment | {"TMPDIR": str(tmp_path)} | variables
        return subprocess.run(command, env=variables, capture_output=True, encoding="utf-8")

    return run

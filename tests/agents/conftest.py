import os

import pytest

from tests.harness import KEY


@pytest.fixture
def environment(sqlite_service):
    return {**os.environ, "FOREWORD_URL": sqlite_service.url, "FOREWORD_API_KEY": KEY}


@pytest.fixture
def foreword(foreword, sqlite_service, monkeypatch):
    """Runs a command for the user ada, against the SQLite service."""
    monkeypatch.setenv("FOREWORD_URL", sqlite_service.url)
    return lambda *arguments, user="ada": foreword(*arguments, "--user", user, api_key=KEY)

import pytest

from foreword import Foreword
from tests.harness import KEY


@pytest.fixture
def client(sqlite_service):
    with Foreword(sqlite_service.url, KEY) as client:
        yield client


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("foreword.client.wire.FIRST_PAUSE", 0.001)

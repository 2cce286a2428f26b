import os
from contextlib import ExitStack

import pytest

from tests.commands import foreword  # noqa: F401 - a fixture
from tests.harness import Service
from tests.services import PgBouncer, Postgres
from tests.standins.anthropic import MessagesStandIn

for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "OPENAI_", "OTEL_", "FOREWORD_")) and not name.startswith(
        "FOREWORD_TEST_"
    ):
        del os.environ[name]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def pgbouncer(postgres):
    with PgBouncer(postgres) as pooler:
        yield pooler


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None for SQLite."""
    return request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else None


@pytest.fixture
def start(tmp_path, database_url):
    """Starts a service with the given settings, once on each database. A second start opens the same data."""
    with ExitStack() as running:
        yield lambda **settings: running.enter_context(Service(tmp_path / "data", database_url, **settings))


@pytest.fixture
def service(start):
    return start()


@pytest.fixture
def sqlite_service(tmp_path):
    """For behaviour that no database has a part in, or that only SQLite has."""
    with Service(tmp_path / "data") as service:
        yield service


@pytest.fixture
def claude():
    with MessagesStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def gpt():
    from tests.standins.openai import OpenAIStandIn  # the SDK is slow to import, and few tests need it

    with OpenAIStandIn() as stand_in:
        yield stand_in

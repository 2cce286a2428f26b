import gc
import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.commands import foreword  # noqa: F401 - a fixture
from tests.harness import Service
from tests.services import PgBouncer, Postgres
from tests.standins.anthropic import MessagesStandIn

for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "OPENAI_", "OTEL_", "FOREWORD_")) and not name.startswith(
        "FOREWORD_TEST_"
    ):
        del os.environ[name]


# The same examples each time, however slow the machine is.
settings.register_profile(
    "steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    """The libraries' objects are many, and every full collection would walk them again."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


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
    """Of an empty store at the current schema. None for SQLite."""
    if request.param == "sqlite":
        return None
    server = request.getfixturevalue("postgres")
    url = server.create_store()
    request.addfinalizer(lambda: server.drop_database(url))
    return url


@pytest.fixture(params=["sqlite", "postgresql"])
def blank_database_url(request):
    """Of a database with no tables. None for SQLite."""
    return request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else None


@pytest.fixture
def start(tmp_path, database_url):
    """Starts a service with the given settings, once on each database. A second start opens the same data."""
    with ExitStack() as running:
        yield lambda **chosen: running.enter_context(Service(tmp_path / "data", database_url, **chosen))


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
def qdrant():
    from tests.standins.qdrant import QdrantStandIn  # its client is slow to import

    with QdrantStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def gpt():
    from tests.standins.openai import OpenAIStandIn  # the SDK is slow to import, and few tests need it

    with OpenAIStandIn() as stand_in:
        yield stand_in

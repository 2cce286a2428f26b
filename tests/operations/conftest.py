import pytest


@pytest.fixture
def operate(foreword, tmp_path, database_url, qdrant):
    """The command line, on the store that `start` serves. These commands never use Redis."""
    fleet = {"database_url": database_url, "redis_url": "redis://unused", "qdrant_url": qdrant.url}
    return lambda *arguments: foreword(*arguments, data=tmp_path / "data", **(fleet if database_url else {}))

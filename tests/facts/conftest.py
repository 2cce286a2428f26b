import pytest

from tests.facts.conversation import reading
from tests.harness import Service, using


@pytest.fixture
def modelled(tmp_path, claude):
    """A service whose model finds nothing, unless it is scripted."""
    claude.respond = lambda body: reading()
    with Service(tmp_path / "data", **using(claude)) as service:
        yield service
    assert not claude.refusals

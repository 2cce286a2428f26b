import pytest

from tests.gateway.clients import CLIENTS, gateway
from tests.standins import replies


@pytest.fixture(scope="module", params=["sqlite"])
def shared(request, tmp_path_factory):
    """One service for a module, whose tests each have a user of their own."""
    url = request.getfixturevalue("postgres").create_store() if request.param == "postgresql" else None
    with gateway(tmp_path_factory.mktemp("data"), url) as running:
        yield running


@pytest.fixture(params=CLIENTS)
def protocol(request):
    return request.param


@pytest.fixture
def chat(shared, protocol, request):
    """Opens chats of one user. The test fails if the upstream refuses a request or has a reply left over."""
    upstream = shared.upstream(protocol)
    upstream.refusals.clear()
    upstream.respond = lambda body: replies.text(f"Answer number {len(upstream.requests)}.")
    yield lambda session=None, user=request.node.name: CLIENTS[protocol](shared, user, session)
    left = upstream.unscript()
    assert (upstream.refusals, left) == ([], [])

"""The example, with its handbook synced by the command line and its chats sent through the gateway."""

import sys

from tests.gateway.clients import gateway
from tests.gateway.test_examples import EXAMPLES, run
from tests.standins import replies

DESK = EXAMPLES / "support_desk"


def test_two_agents_share_a_handbook_and_keep_their_own_instructions(tmp_path):
    with gateway(tmp_path / "data") as (service, claude, _):
        claude.respond = lambda _: replies.text("Noted.")
        sync = "documents", "sync", "handbook", "--collection", "handbook"
        assert run(service, sys.executable, "-m", "foreword", *sync, cwd=DESK).startswith("2 added")
        assert run(service, sys.executable, "desk.py", cwd=DESK).endswith("shipping: Noted.\n")
        headers = {"X-Foreword-Key": service.bare_key("default", "ada"), "X-Foreword-User": "ada"}
        path, named = "/gateway/anthropic/v1/messages", {"X-Foreword-Collections": "prices, handbook"}
        assert service.http.post(path, json={}, headers=headers | named).status_code == 403

    assert claude.refusals == []
    billing, shipping = (str(request) for request in claude.requests[2:])
    assert "accountant" in billing and "neighbour" not in billing
    assert "neighbour" in shipping and "accountant" not in shipping
    assert "Refunds / Double charges" in billing and "three working days" in billing
    assert "shipping.html" in shipping and "sent again at no charge" in shipping
    assert all("Gold plan" in prompt and "card number" in prompt for prompt in (billing, shipping))

"""Limits of rate, size and spending."""

import socket
from datetime import timedelta

from foreword.contracts.fields import MAX_BODY_BYTES
from tests.harness import Service, using
from tests.standins import replies


def test_a_tenant_past_its_rate_is_told_how_long_to_wait_and_holds_up_no_other(sqlite_service, foreword):
    service = sqlite_service
    keys = [service.key("acme"), service.key("acme", user="ada")]

    def statuses(count):
        return [service.http.get("/v1/users", headers=keys[n % 2]).status_code for n in range(count)]

    foreword("tenants", "set", "acme", "requests_per_minute=2", data=service.data)
    assert statuses(4) == [200, 200, 429, 429]
    refused = service.http.get("/v1/users", headers=keys[0])
    assert "2 requests a minute" in refused.json()["detail"]
    assert service.http.get("/v1/users").status_code == 200

    service.ahead += timedelta(seconds=int(refused.headers["Retry-After"]))
    assert statuses(2) == [200, 429]
    service.ahead += timedelta(hours=1)  # an idle hour earns no more than a minute's worth
    assert statuses(3) == [200, 200, 429]
    foreword("tenants", "set", "acme", "requests_per_minute=100", data=service.data)
    service.ahead += timedelta(seconds=1)
    assert set(statuses(10)) == {200}


def test_a_tenant_cannot_raise_its_own_limits(sqlite_service):
    for limit in ("requests_per_minute", "claude_dollars_per_month"):
        assert sqlite_service.http.patch("/v1/policy", json={limit: 10**6}).status_code == 422


def test_a_body_past_the_limit_is_refused_whether_or_not_it_declares_its_size(sqlite_service):
    body = b" " * MAX_BODY_BYTES + b"{}"
    for content in (body, iter([body])):
        response = sqlite_service.http.post(
            "/v1/messages", content=content, headers={"Content-Type": "application/json"}
        )
        assert (response.status_code, response.json()) == (413, {"detail": "body: is larger than 32 MiB"})


def test_a_wrong_key_is_refused_before_the_body_is_read(sqlite_service):
    head = (
        "POST /v1/messages HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer no\r\nContent-Length: 9999\r\n\r\n["
    )
    with socket.create_connection(("127.0.0.1", sqlite_service.http.base_url.port), timeout=20) as peer:
        peer.sendall(head.encode())
        assert peer.recv(100).startswith(b"HTTP/1.1 401")


def test_a_body_of_too_many_values_is_refused_unparsed_but_text_that_looks_so_is_not(sqlite_service):
    headers = {"Content-Type": "application/json"}
    response = sqlite_service.http.post("/v1/messages", content=b"[" + b"[]," * 600_000, headers=headers)
    assert response.status_code == 413 and "JSON values" in response.text
    sqlite_service.say(*['\\"' + "[,{" * 200_000 + "\\"] * 3, role="system")


def test_text_goes_to_claude_only_while_its_tenant_allows_it_and_is_under_its_cap(tmp_path, claude, foreword):
    claude.respond = lambda body: replies.as_json({"facts": [], "edges": []})
    data = tmp_path / "data"
    foreword("tenants", "set", "private", "allow_claude=false", data=data)
    foreword("tenants", "set", "thrifty", "claude_dollars_per_month=0.000001", data=data)

    with Service(data, **using(claude, reranker="claude")) as service:

        def reaches_claude(tenant, town):
            talk, key = {"user_id": town, "session_id": "s1"}, service.key(tenant)
            turn = {"role": "user", "content": f"I live in {town}."}
            service.call("POST", "messages", json=talk | {"messages": [turn]}, headers=key)
            service.settle()
            found = service.call("POST", "search", json={"user_id": town, "query": town}, headers=key)
            assert town in found["results"][0]["text"]
            return town in str(claude.requests)

        assert not reaches_claude("private", "Bergen")
        assert reaches_claude("thrifty", "Lisbon")
        assert not reaches_claude("thrifty", "Quito")
        assert reaches_claude("default", "Osaka")
        spent = {
            t["tenant"]: t["claude_dollars_this_month"]
            for t in foreword("tenants", "list", "--json", data=data).json()
        }
        assert spent["private"] == 0 < spent["thrifty"]
        service.advance(days=32)
        assert reaches_claude("thrifty", "Accra")

import json

import pytest

from tests.harness import Service

GOOD = {"role": "user", "content": "Fine."}
DEEP = json.loads("[" * 100 + "]" * 100)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("data")) as service:
        yield service


def send(service, content):
    return service.http.post("/v1/messages", content=content, headers={"Content-Type": "application/json"})


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ({"role": "wizard"}, "messages.1.role"),
        ({"at": "2024-03-01T09:00:00"}, "messages.1.at: Input should have timezone"),
        ({"at": "2024-02-30T09:00:00Z"}, "messages.1.at"),
        ({"at": "0001-01-01T00:00:00+14:00"}, "messages.1.at: must be between"),
        ({"at": "2150-01-01T00:00:00Z"}, "messages.1.at: is in the future"),
        ({"at": 5}, "messages.1.at: must be an RFC 3339"),
        ({"id": "a\0b"}, "messages.1.id: must not hold a NUL"),
        ({"content": 5}, "content must be a string"),
        ({"content": "\ud800"}, "messages.1.content: holds a lone surrogate"),
        ({"content": "x" * 1_000_001}, "messages.1.content: holds more than 1,000,000"),
        ({"content": [{"type": "text"}]}, "needs text"),
        ({"content": [{"type": "other", "value": DEEP}]}, "nested"),
        ({"content": [{"type": "other", "value": float("nan")}]}, "not finite"),
        (
            {"content": [{"type": "tool_use", "id": "t", "name": "f", "input": {}}]},
            "cannot have the role user",
        ),
        ({"contnet": "x"}, "messages.1.contnet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_named_and_nothing_of_its_batch_is_stored(service, message, complaint):
    refused = send(
        service, json.dumps({"user_id": "ada", "session_id": "s1", "messages": [GOOD, GOOD | message]})
    )
    assert refused.status_code == 422
    assert complaint in refused.json()["detail"]
    assert service.get("users")["results"] == []


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        (b'{"user_id": ', 400, "is not JSON"),
        (b"\xff\xfe\xfd", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        (b"[]", 422, "body"),
        (
            json.dumps({"user_id": "a", "session_id": "s", "messages": [GOOD] * 1001}),
            422,
            "messages: List should",
        ),
    ],
    ids=["cut", "binary", "deep", "list", "many"],
)
def test_a_bad_body_is_refused(service, body, status, complaint):
    refused = send(service, body)
    assert refused.status_code == status
    assert complaint in refused.json()["detail"]


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Basic dGVzdA==", "Bearer é".encode()])
def test_a_wrong_key_is_refused(service, header):
    refused = service.http.get("/v1/users", headers={"Authorization": header})
    assert (refused.status_code, refused.json()["detail"][:14]) == (401, "Authorization:")


def test_every_job_metric_is_declared_from_the_start(service):
    for job in ("index", "compress", "consolidate", "expire"):
        for name in ("runs_total", "duration_seconds_count", "items_total", "backlog", "backlog_age_seconds"):
            assert service.metric(f"foreword_job_{name}", job=job) == 0

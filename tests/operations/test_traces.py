"""Spans, as a collector receives them from the real exporter."""

import secrets
from contextlib import contextmanager
from functools import partial
from unittest import mock

import pytest
from opentelemetry.sdk.trace import TracerProvider

from foreword import Foreword
from foreword.jobs.handlers import HANDLERS
from foreword.store.payloads import IndexMemories
from tests.gateway.clients import CLIENTS, gateway
from tests.harness import KEY, Service, chatter, sqlite_only
from tests.services import eventually
from tests.standins import replies
from tests.standins.collector import Collector

CALLER = "00f067aa0ba902b7"
PRIVATE = "zebrafinch"  # in every text and id here


@pytest.fixture
def collector(monkeypatch):
    with Collector() as running:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", running.url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
        yield running
    assert not [body for body in running.bodies if PRIVATE.encode() in body.lower()]


@contextmanager
def traced(headers, flags="01"):
    trace = secrets.token_hex(16)
    given = {"traceparent": f"00-{trace}-{CALLER}-{flags}", "tracestate": f"who={PRIVATE}"}
    headers.update(given)
    yield trace
    for name in given:
        del headers[name]


def say(service, *messages, flags="01"):
    with traced(service.http.headers, flags) as trace:
        service.say(*messages or [f"I am allergic to {PRIVATE} feathers."], user=PRIVATE, session=PRIVATE)
    return trace


@sqlite_only
def test_a_callers_trace_goes_on_through_stages_and_the_work_that_follows(collector, service):
    wrote = say(service)
    request = collector.find("POST /v1/messages", wrote)
    assert (request.parent, request.service, request.failed) == (CALLER, "foreword", False)
    assert collector.find("job index_memories", wrote).parent == request.id
    extracted = collector.find("job extract_facts", wrote)
    assert collector.find("job link_statements", wrote).parent == extracted.id
    service.settle()
    assert service.metric("foreword_work_runs_total", job="extract", kind="link_statements") == 1

    application = TracerProvider(shutdown_on_exit=False).get_tracer("application")
    with application.start_as_current_span("turn") as turn, Foreword(service.url, KEY) as client:
        client.call("POST", "search", body={"user_id": PRIVATE, "query": f"{PRIVATE} allergy"})
    read = f"{turn.get_span_context().trace_id:032x}"
    search = collector.find("POST /v1/search", read)
    assert {collector.find(stage, read).parent for stage in ("embed", "query", "rank")} == {search.id}
    assert not [span for span in collector.spans if "metrics" in span.name]


def test_a_batch_links_to_its_causes_and_follows_their_sampling(collector, monkeypatch, start):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_always_off")
    service = start(workers=False)
    causes, dropped = {say(service), say(service)}, say(service, flags="00")
    assert service.metric("foreword_work_backlog", kind="index_memories") == 3
    assert service.metric("foreword_work_backlog_age_seconds", kind="index_memories") > 0
    merged = {say(service, *chatter(12, 9000)), say(service)}
    service.start_workers()
    batch = collector.find("job index_memories", queue="index")  # the long turns are in the bulk lane
    assert causes < batch.links <= causes | merged
    assert (batch.parent, batch.trace in causes | merged) == ("", False)
    assert collector.find("job compress_session").links == merged
    assert dropped not in {span.trace for span in collector.spans}


def test_failures_give_a_type_and_paths_a_pattern(collector, sqlite_service):
    http, quoting = sqlite_service.http, mock.Mock(side_effect=ValueError(PRIVATE))
    refused = http.get(f"/v1/memories/{PRIVATE}?q={PRIVATE}", headers={"traceparent": PRIVATE})
    span = eventually(lambda: [span for span in collector.spans if span.name.startswith("GET")], "a span")[0]
    assert span.name.startswith("GET /v1/memories/{")
    assert (span.parent, span.failed) == ("", False)
    assert span.attributes["http.response.status_code"] == refused.status_code
    assert span.attributes["foreword.request_id"] == refused.headers["x-request-id"]
    http.get(f"/{PRIVATE}")
    collector.find("GET")

    with mock.patch.dict(HANDLERS, {IndexMemories: quoting}):
        job = collector.find("job index_memories", say(sqlite_service))
    with mock.patch("foreword.recall.pipeline.read_query", quoting):
        assert http.post("/v1/search", json={"user_id": PRIVATE, "query": PRIVATE}).status_code == 500
    for failed in (job, collector.find("embed"), collector.find("POST /v1/search")):
        assert (failed.failed, failed.attributes["error.type"]) == (True, "ValueError")


def test_the_gateway_and_mcp(collector, tmp_path):
    with gateway(tmp_path) as running:
        service, chat = running.service, CLIENTS["anthropic"](running, PRIVATE, PRIVATE)
        answers = partial(service.metric, "foreword_upstream_answers_total")
        expected = {"answered": 1, "refused": 1, "failed": 0}
        before = {outcome: answers(outcome=outcome) for outcome in expected}  # they count for the process
        with traced(chat.headers) as trace:
            chat.say(f"I keep a {PRIVATE}.", replies.text(f"A {PRIVATE} sings."))
        request = collector.find("POST /gateway/anthropic/v1/{path:path}", trace)
        assert (request.parent, request.attributes["foreword.memory"]) == (CALLER, "used")
        assert collector.find("upstream", trace).attributes == {"http.response.status_code": 200}
        assert collector.find("gateway", trace).parent == request.id
        for name in ("assemble", "reply", "job extract_facts"):
            collector.find(name, trace)
        invalid = service.http.post(
            "/gateway/anthropic/v1/messages", json={}, headers=chat.headers | {"X-Api-Key": "dummy"}
        )
        assert invalid.status_code == 400
        assert {outcome: answers(outcome=outcome) - before[outcome] for outcome in expected} == expected

        for tool, name in (("memory_search", "tools/call memory_search"), (PRIVATE, "tools/call")):
            with traced(meta := {}) as trace:
                call = {"name": tool, "arguments": {"query": PRIVATE}, "_meta": meta}
                service.post(f"mcp?user_id={PRIVATE}", jsonrpc="2.0", id=1, method="tools/call", params=call)
            span = collector.find(name, trace)
            assert (span.parent, span.failed) == (CALLER, tool == PRIVATE)


def test_the_last_spans_are_sent_at_a_stop(collector, monkeypatch, tmp_path):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "memory")
    with Service(tmp_path) as service:
        say(service)
        service.settle()
        assert collector.spans == []
    assert collector.find("POST /v1/messages").service == "memory"


@pytest.mark.parametrize("name, value", [("TRACES_EXPORTER", "none"), ("EXPORTER_OTLP_PROTOCOL", "grpc")])
def test_other_variables_keep_traces_off(collector, monkeypatch, tmp_path, name, value):
    monkeypatch.setenv(f"OTEL_{name}", value)
    with Service(tmp_path) as service:
        say(service)
    assert collector.bodies == []

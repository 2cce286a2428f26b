"""Metrics of the request path, which each API process keeps for itself."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from foreword.traces.spans import span

REGISTRY = CollectorRegistry()
ProcessCollector(namespace="foreword", registry=REGISTRY)

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
STAGES = ("embed", "query", "load", "rank", "recheck", "judge", "assemble", "receipt", "gateway", "reply")
OPERATIONS = ("messages", "search", "context", "other")
REBUILDS = (
    "caller",
    "scopes",
    "summary",
    "budget",
    "ceiling",
    "pinned",
    "recalled",
    "history",
    "placeholder",
    "upgrade",
    "collections",
)


def _counter(name: str, description: str, label: str, values: tuple[str, ...]) -> dict[str, Counter]:
    counter = Counter(name, description, [label], namespace="foreword", registry=REGISTRY)
    return {value: counter.labels(value) for value in values}


def _histogram(
    name: str, description: str, label: str, values: tuple[str, ...], buckets: tuple[float, ...]
) -> dict[str, Histogram]:
    histogram = Histogram(
        name, description, [label], namespace="foreword", registry=REGISTRY, buckets=buckets
    )
    return {value: histogram.labels(value) for value in values}


RESPONSES = _counter("responses", "HTTP responses.", "status", ("2xx", "3xx", "4xx", "5xx"))
REQUEST_SECONDS = _histogram("request_seconds", "Time to answer.", "operation", OPERATIONS, _SECONDS)
STAGE_SECONDS = _histogram("stage_seconds", "Time in each stage of a read.", "stage", STAGES, _SECONDS)
INJECTED_TOKENS = _histogram(
    "injected_tokens",
    "Memory in a prompt: pinned, and recalled for its newest turn.",
    "zone",
    ("pinned", "recalled"),
    (0, 50, 100, 250, 500, 1000, 2000, 4000, 8000),
)
PROMPT_REBUILDS = _counter("prompt_rebuilds", "Prompts that did not extend the last.", "reason", REBUILDS)
PROMPT_TOKENS = _counter(
    "prompt_tokens", "Input tokens, as the models' replies report them.", "cache", ("none", "write", "read")
)
FALLBACKS = _counter(
    "fallbacks", "Reads that went on without a part.", "part", ("index", "reranker", "memory", "reply")
)
GATEWAY_REQUESTS = _counter(
    "gateway_requests",
    "Requests for a reply, by whether memory was used, or else why not.",
    "memory",
    ("used", "down", "slow", "unreadable", "unknown"),
)
UPSTREAM_ANSWERS = _counter(
    "upstream_answers",
    "How upstreams answered the gateway. An answer that broke off is counted again as broken.",
    "outcome",
    ("answered", "refused", "failed", "unreachable", "broken"),
)


def count_prompt(uncached: int | None, written: int | None, read: int | None) -> None:
    for cache, tokens in (("none", uncached), ("write", written), ("read", read)):
        PROMPT_TOKENS[cache].inc(tokens or 0)


@contextmanager
def stage(name: str) -> Iterator[None]:
    started = time.perf_counter()
    with span(name):
        yield
    STAGE_SECONDS[name].observe(time.perf_counter() - started)

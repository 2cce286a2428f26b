"""Spans that are recorded by OpenTelemetry's SDK, and sent in batches over OTLP/HTTP."""

import os
import threading
from collections.abc import Sequence
from importlib.metadata import version
from typing import Self

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from foreword.traces.spans import Kind, Span, current

CLOSE_SECONDS = 3  # for the last spans, so that a collector which is down does not hold up a stop
_W3C = TraceContextTextMapPropagator()


class _Recorded(Span):
    def __init__(self, span: trace.Span) -> None:
        self.span = span

    def __enter__(self) -> Self:
        self._token = current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            self.fail(error)
        current.reset(self._token)
        self.span.end()

    def note(self, name: str, value: str | int) -> None:
        self.span.set_attribute(name, value)

    def rename(self, name: str) -> None:
        self.span.update_name(name)

    def fail(self, error: Exception | str) -> None:
        self.note("error.type", error if isinstance(error, str) else type(error).__name__)
        self.span.set_status(trace.StatusCode.ERROR)

    def traceparent(self) -> str | None:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, trace.set_span_in_context(self.span, Context()))
        return carrier.get("traceparent")


class Exporter:
    """Its providers are never made global, so no other library's spans leave through them."""

    def __init__(self) -> None:
        release = version("foreword")
        own: dict[str, str | int] = {
            "service.name": "foreword",
            "service.version": release,
            "process.pid": os.getpid(),
        }
        resource = Resource.create(own).merge(OTELResourceDetector().detect())
        self._batches = BatchSpanProcessor(OTLPSpanExporter())
        providers = [TracerProvider(rule, resource, shutdown_on_exit=False) for rule in (None, ALWAYS_ON)]
        for provider in providers:
            provider.add_span_processor(self._batches)
        self._sampling, self._keeping = (provider.get_tracer("foreword", release) for provider in providers)

    def span(self, name: str, kind: Kind, causes: Sequence[str]) -> Span:
        """Causes in one trace are continued. Those in several are linked from a trace of the span's own."""
        given = [_read(cause) for cause in dict.fromkeys(causes)]
        valid = [cause for cause in given if cause.is_valid]
        sampled = [cause for cause in valid if cause.trace_flags.sampled]
        tracer, above = self._sampling, current.get()
        if len({cause.trace_id for cause in sampled}) > 1:
            tracer, parent = self._keeping, trace.INVALID_SPAN  # or a kept trace would lose its work
        elif valid:
            parent = trace.NonRecordingSpan((sampled or valid)[0])
        else:
            parent = trace.NonRecordingSpan(
                above.span.get_span_context() if isinstance(above, _Recorded) else trace.INVALID_SPAN_CONTEXT
            )
        links = [trace.Link(cause) for cause in sampled if len(sampled) > 1]
        context = trace.set_span_in_context(parent, Context())
        return _Recorded(tracer.start_span(name, context, trace.SpanKind[kind.upper()], links=links))

    def close(self) -> None:
        closing = threading.Thread(target=self._batches.shutdown, daemon=True)
        closing.start()
        closing.join(CLOSE_SECONDS)


def _read(traceparent: str) -> trace.SpanContext:
    """The caller's `tracestate` and baggage are left behind: they are free text."""
    return trace.get_current_span(_W3C.extract({"traceparent": traceparent}, Context())).get_span_context()

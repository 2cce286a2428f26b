"""An OpenTelemetry collector's OTLP/HTTP receiver, which decodes what it is sent and keeps it."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.services import eventually


class Span(NamedTuple):
    name: str
    trace: str
    id: str
    parent: str
    links: set  # of traces
    attributes: dict
    failed: bool
    service: str


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies, self.spans = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def find(self, name, trace=None, queue=None):
        """Waits for the span."""

        def matches(span):
            in_queue = queue in (None, span.attributes.get("foreword.queue"))
            return span.name == name and trace in (None, span.trace) and in_queue

        return eventually(lambda: list(filter(matches, self.spans)), f"the span {name}")[0]

    def keep(self, body):
        self.bodies.append(body)
        self.spans += [
            Span(
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                {link.trace_id.hex() for link in span.links},
                _values(span.attributes),
                span.status.code == span.status.STATUS_CODE_ERROR,
                _values(process.resource.attributes)["service.name"],
            )
            for process in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in process.scope_spans
            for span in scope.spans
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if (self.path, self.headers["content-type"]) != ("/v1/traces", "application/x-protobuf"):
            return self.send_error(400)
        self.server.keep(body)
        self.send_response(200)
        self.send_header("content-type", "application/x-protobuf")
        self.send_header("content-length", "0")
        return self.end_headers()

    def log_message(self, *_):
        pass

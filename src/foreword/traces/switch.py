"""Traces are off, and their libraries unloaded, until an OTLP endpoint is set."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from foreword.traces.spans import tracers

log = logging.getLogger(__name__)


def _option(name: str) -> str:
    values = (os.environ.get(f"OTEL_EXPORTER_OTLP_{prefix}{name}", "").strip() for prefix in ("TRACES_", ""))
    return next(filter(None, values), "")


@contextmanager
def exporting() -> Iterator[None]:
    """Record and send spans meanwhile, if the standard variables ask for it."""
    wanted = _option("ENDPOINT") and os.environ.get("OTEL_TRACES_EXPORTER", "").lower() != "none"
    if wanted and _option("PROTOCOL") not in ("", "http/protobuf"):
        log.warning("traces are off: OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf")
        wanted = False
    if not wanted:
        yield
        return
    from foreword.traces.otlp import Exporter

    tracers.append(exporter := Exporter())
    try:
        yield
    finally:
        tracers.remove(exporter)
        exporter.close()

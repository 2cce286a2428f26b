"""Opening a span. With no tracer it does nothing.

A span takes only counts and words from Foreword's own source: never text, an id of a user's, or a URL.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Literal, Protocol, Self

Kind = Literal["internal", "server", "client", "consumer"]
TRACEPARENT_CHARS = 55


class Span:
    """The span that records nothing. Leaving it by an exception is a failure."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        pass

    def note(self, name: str, value: str | int) -> None:
        pass

    def rename(self, name: str) -> None:
        pass

    def fail(self, error: Exception | str) -> None:
        """Of an exception only the type is kept, since its message may quote anything."""

    def traceparent(self) -> str | None:
        return None


class Tracer(Protocol):
    def span(self, name: str, kind: Kind, causes: Sequence[str]) -> Span: ...


_NOTHING = Span()
# Not OpenTelemetry's own context, which would draw in the spans of libraries that record what they are sent.
current: ContextVar[Span] = ContextVar("span", default=_NOTHING)
tracers: list[Tracer] = []  # one for each open engine


def span(name: str, kind: Kind = "internal", causes: Sequence[str] = ()) -> Span:
    """It continues its `causes`, which are `traceparent` values, or with no valid one the current span."""
    for tracer in tracers:  # the first, by a loop, since another thread may empty the list
        return tracer.span(name, kind, causes)
    return _NOTHING

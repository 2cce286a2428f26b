"""Where the service is, which key it gets, and how a request is encoded, retried and judged."""

import json
import os
import random
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from foreword import errors
from foreword.client.steps import Steps
from foreword.contracts.local import DEFAULT_DATA, DEFAULT_PORT, is_loopback, served_url, stored_key

FIRST_PAUSE = 0.15
LONGEST_PAUSE = 10
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_BY_STATUS: dict[int, type[errors.ForewordError]] = {
    **{error.status: error for error in errors.ForewordError.__subclasses__()},
    **dict.fromkeys((400, 415), errors.Invalid),
    **dict.fromkeys((502, 504), errors.Unavailable),
    errors.DiskFull.status: errors.DiskFull,
}


def plain(value: Any) -> Any:
    """What JSON lacks: times, and SDK objects, which become what the SDK itself would send back."""
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "model_dump"):
        own = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=own, warnings=False)
    raise errors.Invalid(f"a value of type {type(value).__name__} cannot be sent as JSON")


def segment(id: str) -> str:
    """An id as one part of a path. Dots are escaped too, or `..` would be resolved away."""
    if not id:
        raise errors.Invalid("id: must not be empty")
    return quote(id, safe="", errors="surrogatepass").replace(".", "%2E")


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _trace_headers() -> dict[str, str]:
    """The application's current span, if it uses OpenTelemetry."""
    headers: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers


@dataclass(repr=False)
class Wire:
    url: str
    key: str | None
    key_folder: Path | None
    timeout: float
    retries: int

    @classmethod
    def find(cls, url: str | None, key: str | None, timeout: float, retries: int) -> "Wire":
        folder = Path(os.environ.get("FOREWORD_DATA") or DEFAULT_DATA).absolute()
        url = (
            url or os.environ.get("FOREWORD_URL") or served_url(folder) or f"http://127.0.0.1:{DEFAULT_PORT}"
        )
        try:
            parsed = httpx2.URL(url)
        except httpx2.InvalidURL:
            parsed = httpx2.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo:
            raise errors.Invalid(f"the service's URL must look like http://127.0.0.1:{DEFAULT_PORT}")
        key = (key or os.environ.get("FOREWORD_API_KEY", "")).strip() or None
        return cls(str(parsed).rstrip("/"), key, folder if is_loopback(url) else None, timeout, retries)

    def http_options(self) -> dict[str, Any]:
        """Plain HTTP loads no certificates, and this machine is never reached through a proxy."""
        return {"verify": self.url.startswith("https:"), "trust_env": not is_loopback(self.url)}

    def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, Any] | None = None
    ) -> httpx2.Request:
        # The key is looked for late, since a service's first start may be what writes it.
        self.key = self.key or (stored_key(self.key_folder) if self.key_folder else None)
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise errors.Invalid("the API key holds a character that no key has")
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        headers |= _trace_headers()
        try:
            return httpx2.Request(
                method,
                self.url + (path if path.startswith("/") else f"/v1/{path}"),
                params=given(query or {}) or None,
                headers=headers | {"Content-Type": "application/json", "Accept": "*/*"},
                content=None if body is None else json.dumps(body, default=plain),
                extensions={"timeout": httpx2.Timeout(self.timeout, connect=min(self.timeout, 5)).as_dict()},
            )
        except (UnicodeEncodeError, httpx2.InvalidURL):
            raise errors.Invalid("an id or a filter is too long, or is not valid Unicode") from None

    def get(self, path: str, query: Mapping[str, Any]) -> Steps[Any]:
        return self.exchange(self.request("GET", path, query=query), repeatable=True)

    def send(self, method: str, path: str, body: object, *, repeatable: bool) -> Steps[Any]:
        return self.exchange(self.request(method, path, body), repeatable)

    def exchange(self, request: httpx2.Request, repeatable: bool) -> Steps[Any]:
        """Any request is tried again if it surely had no effect; a `repeatable` one also if it may have."""
        outcome = yield request
        for attempt in range(self.retries):
            status = outcome.status_code if isinstance(outcome, httpx2.Response) else None
            no_effect = status == 429 or isinstance(outcome, _NEVER_SENT)
            if not (no_effect or (repeatable and status in (None, 502, 503, 504))):
                break
            asked = outcome.headers.get("Retry-After", "") if status else ""
            pause = int(asked) if asked.isdecimal() else FIRST_PAUSE * 2**attempt
            yield min(pause, LONGEST_PAUSE) * random.uniform(1, 1.25)
            outcome = yield request
        if isinstance(outcome, httpx2.RequestError):
            raise self.unreachable(outcome) from outcome
        if not outcome.is_success:
            raise self.refusal(outcome)
        try:
            return outcome.json() if outcome.content else None
        except ValueError:
            raise errors.Unavailable(f"what answers at {self.url} is not Foreword") from None

    def unreachable(self, error: httpx2.RequestError) -> errors.Unavailable:
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            remedy = (
                "start one with `foreword serve`, set FOREWORD_URL, or name a folder with --data or data="
            )
            return errors.Unavailable(f"no service answers at {self.url} ({error}): {remedy}")
        cause = "timed out" if isinstance(error, httpx2.TimeoutException) else "lost its connection"
        return errors.Unavailable(f"the call to {self.url} {cause}, and may or may not have taken effect")

    def refusal(self, response: httpx2.Response) -> errors.ForewordError:
        try:
            detail = str(response.json()["detail"])
        except (ValueError, LookupError, TypeError):
            detail = f"{self.url} answered with status {response.status_code}"
        if response.status_code == 401 and not self.key:
            folder = ", or FOREWORD_DATA to the service's data folder" if self.key_folder else ""
            detail = f"no API key was found: set FOREWORD_API_KEY{folder}"
        if response.status_code == 429 and (asked := response.headers.get("Retry-After", "")).isdecimal():
            return errors.RateLimited(detail, int(asked))
        return _BY_STATUS.get(response.status_code, errors.ForewordError)(detail)

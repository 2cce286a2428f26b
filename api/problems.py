"""Every failure as `{"detail": "field: cause"}`, with none of the input repeated."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from typing_extensions import TypedDict

from foreword import metrics
from foreword.contracts.fields import describe_problems
from foreword.errors import ForewordError, RateLimited
from foreword.logs import request_id

log = logging.getLogger(__name__)


class Problem(TypedDict):
    detail: str


def problem(status: int, detail: str, retry_after: int = 1) -> JSONResponse:
    wait = {"Retry-After": str(retry_after)}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: wait, 503: wait}
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers.get(status))


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(ForewordError)
    async def refused(request: Request, error: ForewordError) -> JSONResponse:
        return problem(error.status, str(error), error.retry_after if isinstance(error, RateLimited) else 1)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return problem(400, f"body: is not JSON: {first['ctx']['error']} at character {first['loc'][-1]}")
        if isinstance(first.get("input"), bytes):
            return problem(415, "Content-Type: must be application/json")
        return problem(
            422, describe_problems([e | {"loc": e["loc"][1:] or e["loc"]} for e in error.errors()])
        )

    @app.exception_handler(OperationalError)
    @app.exception_handler(PoolTimeout)
    async def unreachable(request: Request, error: Exception) -> JSONResponse:
        log.warning("the database is out of reach: %s", type(getattr(error, "orig", error)).__name__)
        return problem(503, "the database is out of reach: try again")

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        """It answers from outside the middleware, and the server then logs the error."""
        metrics.RESPONSES["5xx"].inc()
        response = problem(500, "an unexpected error, which the log has under this X-Request-Id")
        response.headers["X-Request-Id"] = request_id.get() or ""
        return response

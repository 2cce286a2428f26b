"""Logs as JSON lines on standard error, with request and job ids and none of a user's text."""

import logging
import sys
import threading
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

from foreword.errors import ForewordError

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
job_id: ContextVar[int | None] = ContextVar("job_id", default=None)
log = logging.getLogger(__name__)


def describe(error: BaseException) -> str:
    """Only Foreword's own messages are known to be free of users' text."""
    if isinstance(error, ForewordError):
        return str(error)
    return type(getattr(error, "orig", None) or error).__name__  # SQLAlchemy wraps the driver's error


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            "request_id": request_id.get(),
            "job_id": job_id.get(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = describe(error)
            entry["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        return orjson.dumps({name: value for name, value in entry.items() if value is not None}).decode()


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith("foreword"):
        return record.getMessage()
    # Libraries quote an error, and with it perhaps a value, in their arguments or after their first line.
    if isinstance(record.args, tuple):
        record.args = tuple(describe(a) if isinstance(a, BaseException) else a for a in record.args)
    return (str(record.msg) if record.exc_info else record.getMessage()).strip().partition("\n")[0]


def start_logging(level: str) -> None:
    """`level` is Foreword's own. Libraries stay at warning, since below it they print URLs and bodies."""
    handler = logging.StreamHandler(sys.__stderr__)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("foreword").setLevel(level.upper())
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _trace: log.critical("the process failed", exc_info=error)
    threading.excepthook = lambda failure: log.critical("a thread failed", exc_info=failure.exc_value)

"""What runs the jobs: threads in one process, or a fleet's Celery app (`celery -A foreword.workers`)."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """Celery is slow to import, so the app is loaded only for a process that asks for it."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("foreword.workers.tasks").app

"""The Celery app and its tasks: `celery -A foreword.workers`."""

from foreword.workers import tasks
from foreword.workers.application import app

__all__ = ["app", "tasks"]

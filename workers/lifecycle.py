"""What a worker and beat do as they start and stop, whichever command started them."""

import logging
import sys
from functools import cache
from importlib import import_module
from typing import Any

from celery import signals
from kombu.exceptions import OperationalError as BrokerUnreachable

from foreword.engine import Engine
from foreword.errors import ForewordError, Invalid
from foreword.index.model import space_of, with_stored_model
from foreword.logs import start_logging
from foreword.settings import FLEET_URLS, Settings, load_settings
from foreword.store.database import UNREACHABLE
from foreword.store.opening import open_database
from foreword.store.spaces import require_space
from foreword.workers.application import app
from foreword.workers.dispatch import Dispatcher

log = logging.getLogger(__name__)


@cache
def worker_engine() -> Engine:
    """Opened only after the worker has forked, since neither a model nor a connection survives that."""
    engine = Engine(load_settings())
    engine.enter_context(Dispatcher(engine))
    log.info("a worker process is ready")
    return engine


def _admit(role: str, *, embeds: bool) -> Settings:
    """Exit with the reason if the process cannot run. Celery would log an ordinary error and go on."""
    try:
        settings = load_settings()
        if not settings.fleet:
            names = ", ".join(f"FOREWORD_{name.upper()}" for name in FLEET_URLS)
            raise Invalid(f"{role} needs a fleet: set {names}. Without one, `foreword serve` runs the jobs")
        database = open_database(settings)
        if embeds:
            model = with_stored_model(settings, database).embedding_model
            with database.read() as connection:
                require_space(connection, space_of(model), model)
        database.close()
    except ForewordError as error:
        sys.exit(f"foreword: {error}")
    except UNREACHABLE:
        sys.exit("foreword: the database cannot be opened: the connection was lost")
    return settings


def _start_worker(**_: Any) -> None:
    start_logging(_admit("a worker", embeds=True).log_level)
    import_module("foreword.index.server")  # slow, so it is done once for all of the pool's processes


def _start_beat(**_: Any) -> None:
    start_logging(_admit("beat", embeds=False).log_level)
    try:
        app.send_task("schedule.fire")  # makes up for what was missed while no beat ran
    except BrokerUnreachable:
        log.warning("Redis is out of reach, so the schedule waits")
    log.info("beat is ready")


def _open_engine(**_: Any) -> None:
    """If this fails, Celery logs it, and the first task tries again."""
    worker_engine()


def _close_engine(**_: Any) -> None:
    if worker_engine.cache_info().currsize:
        worker_engine().close()


def _keep_own_logging(**_: Any) -> None:
    """Celery leaves logging alone if anything listens to this signal."""


signals.setup_logging.connect(_keep_own_logging)
signals.celeryd_init.connect(_start_worker)
signals.beat_init.connect(_start_beat)
signals.worker_process_init.connect(_open_engine)
signals.worker_process_shutdown.connect(_close_engine)

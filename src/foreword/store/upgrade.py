"""Bringing a store to the current schema, in one transaction, so that an interruption changes nothing."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection

from foreword.errors import Unavailable
from foreword.store.database import Database
from foreword.store.migrations import configuration, latest_revision, revisions

PROGRESS_SECONDS = 3.0
log = logging.getLogger(__name__)
_upgrading = threading.Lock()  # Alembic keeps its context in module globals


def revision_of(connection: Connection) -> str | None:
    """None for an empty database."""
    found = MigrationContext.configure(connection).get_current_revision()
    if found and found not in revisions():
        raise Unavailable(
            f"the store was written by a newer Foreword: it is at revision {found}, "
            f"and this Foreword at {latest_revision()}"
        )
    return found


def upgrade(database: Database) -> None:
    with _Progress().shown() as progress, _upgrading, database.upgrading() as connection:
        found = revision_of(connection)  # another process may have come first
        if not (steps := revisions()[revisions().index(found) + 1 if found else 0 :]):
            return
        config = configuration()
        config.attributes["connection"] = connection
        database.unfence(connection)
        for number, revision in enumerate(steps, 1):
            progress.doing = f"step {number} of {len(steps)}"
            command.upgrade(config, revision)
        progress.doing = "saving"
        database.fence(connection)
    if found:
        log.info("the store was upgraded from revision %s to %s", found, steps[-1])


class _Progress:
    """Says nothing of a quick upgrade. It warns, as that level shows in a program that set up no logging."""

    doing = "waiting for other processes"

    @contextmanager
    def shown(self) -> Iterator["_Progress"]:
        started, over = time.monotonic(), threading.Event()

        def show() -> None:
            while not over.wait(PROGRESS_SECONDS):
                log.warning("upgrading the store: %s, %.0f s so far", self.doing, time.monotonic() - started)

        threading.Thread(target=show, daemon=True).start()
        try:
            yield self
        finally:
            over.set()

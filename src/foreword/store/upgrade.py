"""Bringing a store to the current schema, in one transaction, so that an interruption changes nothing."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, inspect

from foreword.errors import Unavailable
from foreword.store.database import Database
from foreword.store.migrations import latest_revision, migrate, revisions

PROGRESS_SECONDS = 3.0
log = logging.getLogger(__name__)
_upgrading = threading.Lock()  # Alembic keeps its context in module globals


def revision_of(connection: Connection) -> str | None:
    """None for an empty database."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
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
        database.unfence(connection)
        progress.stages += [*(f"step {n + 1} of {len(steps)}" for n in range(len(steps))), "saving"]
        progress.advance()
        migrate(connection, steps[-1], progress.advance)
        database.fence(connection)
    if found:
        log.info("the store was upgraded from revision %s to %s", found, steps[-1])


class _Progress:
    """Says nothing of a quick upgrade. It warns, as that level shows in a program that set up no logging."""

    def __init__(self) -> None:
        self.stages = ["waiting for other processes"]  # the first is under way

    def advance(self) -> None:
        del self.stages[0]

    @contextmanager
    def shown(self) -> Iterator["_Progress"]:
        started, over = time.monotonic(), threading.Event()

        def show() -> None:
            while not over.wait(PROGRESS_SECONDS):
                seconds = time.monotonic() - started
                log.warning("upgrading the store: %s, %.0f s so far", self.stages[0], seconds)

        threading.Thread(target=show, daemon=True).start()
        try:
            yield self
        finally:
            over.set()

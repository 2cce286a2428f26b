"""What tests run in processes of their own. These are forked from one that has loaded the store's code."""

import multiprocessing
import os
import signal
from itertools import count

import sqlalchemy as sa

from foreword.store.opening import open_database

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__, "pytest", "alembic.command", "foreword.store.postgresql"])


def upgrade_until_killed(settings, last):
    statements = count(1)

    def die_after(*_):
        if next(statements) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sa.event.listen(sa.Engine, "after_cursor_execute", die_after)
    open_database(settings).close()


def open_with_the_others(settings, barrier):
    barrier.wait()
    open_database(settings).close()

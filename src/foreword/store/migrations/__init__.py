"""The schema's revisions, each in `versions/` as `vNUMBER_subject.py`. `store/upgrade.py` runs them."""

from collections.abc import Callable
from functools import cache
from pkgutil import iter_modules

from sqlalchemy import Connection

from foreword.store.migrations import versions


@cache
def revisions() -> list[str]:
    """Oldest first. They go by the files' names, so that a store which is current opens without Alembic."""
    return sorted((file.name[1:].partition("_")[0] for file in iter_modules(versions.__path__)), key=int)


def latest_revision() -> str:
    return revisions()[-1]


def migrate(connection: Connection, revision: str, after_step: Callable[[], None] = lambda: None) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "after_step": after_step})
    config.set_main_option("script_location", "foreword.store:migrations")
    command.upgrade(config, revision)

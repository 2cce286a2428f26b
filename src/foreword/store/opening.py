"""Opening the store that the settings name, and holding its data folder."""

from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from foreword.errors import StoreUnavailable, Unavailable
from foreword.settings import Settings
from foreword.store.database import Database, cause_of
from foreword.store.migrations import latest_revision
from foreword.store.sqlite import SQLite
from foreword.store.upgrade import revision_of, upgrade

SQLITE_FILE = "foreword.db"
INDEX_FOLDER = "index"


def open_database(settings: Settings, *, holds_folder: bool = False) -> Database:
    """At the current schema. `holds_folder` says that the caller has called `hold_folder`."""
    with ExitStack() as failing, ExitStack() as held:
        database = connect(settings)
        failing.callback(database.close)
        try:
            with database.read() as connection:
                found = revision_of(connection)
            if found != latest_revision():
                if found and not (settings.database_url or holds_folder or hold_folder(settings, held)):
                    raise Unavailable(
                        f"the store in {settings.data} needs an upgrade, but another Foreword process "
                        "holds it: stop that process first, or run this with its version"
                    )
                upgrade(database)
        except DBAPIError as error:
            raise Unavailable(f"the database cannot be opened: {cause_of(error)}") from None
        failing.pop_all()
    return database


def connect(settings: Settings) -> Database:
    """At whatever schema it has."""
    if settings.database_url:
        from foreword.store.postgresql import PostgreSQL  # its driver is slow to import

        return PostgreSQL(settings.database_url)
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    refuse_lost_file(settings.data)
    return SQLite(settings.data / SQLITE_FILE)


def refuse_lost_file(folder: Path) -> None:
    """SQLite would take a missing or empty file for a new store. An index is made only after the store."""
    file = folder / SQLITE_FILE
    if (folder / INDEX_FOLDER).exists() and not (file.exists() and file.stat().st_size):
        raise StoreUnavailable(
            f"{file} is missing or empty, though this folder has held a store: "
            "restore a backup into a new folder, or delete this one to start again"
        )


def hold_folder(settings: Settings, opened: ExitStack) -> bool:
    """Until `opened` closes. False if another process holds it."""
    lock = FileLock(settings.data / "lock", thread_local=False)
    try:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        return False
    except OSError as error:
        raise Unavailable(f"the data folder {settings.data} cannot be used: {error.strerror}") from None
    opened.callback(lock.release)
    return True

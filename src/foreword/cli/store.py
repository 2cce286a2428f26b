"""For the operator's commands, which work straight on the database, beside a running service or with none."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.errors import NotFound, Unavailable

if TYPE_CHECKING:
    from foreword.store.database import Database

Folder = Annotated[
    Path | None, typer.Option("--data", metavar="DIR", help="The data folder. Default: ./foreword-data")
]


@contextmanager
def database_errors() -> Iterator[None]:
    from sqlalchemy.exc import DBAPIError

    from foreword.store.database import cause_of

    try:
        yield
    except DBAPIError as error:
        raise Unavailable(f"the database failed: {cause_of(error)}") from None
    except OSError as error:
        if error.filename is None:  # a closed pipe, which Typer handles
            raise
        raise Unavailable(f"{error.filename} cannot be used: {error.strerror}") from None


@contextmanager
def opened(data: Path | None, *, create: bool = False) -> Iterator["Database"]:
    """Without `create`, a mistyped folder is an error rather than an empty store."""
    from foreword.settings import load_settings
    from foreword.store.database import SQLITE_FILE, open_database

    settings = load_settings(data=data)
    with database_errors():
        if not (create or settings.fleet or (settings.data / SQLITE_FILE).exists()):
            raise NotFound(f"there is no store in {settings.data}: name its folder with --data")
        with closing(open_database(settings)) as database:
            yield database

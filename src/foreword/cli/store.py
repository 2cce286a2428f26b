"""For commands that use no client: the store itself, with or without a service, or a throwaway one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.errors import NotFound, Unavailable

if TYPE_CHECKING:
    from foreword.engine import Clock, Engine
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
    from foreword.store.opening import SQLITE_FILE, open_database

    settings = load_settings(data=data)
    with database_errors():
        if not (create or settings.fleet or (settings.data / SQLITE_FILE).exists()):
            raise NotFound(f"there is no store in {settings.data}: name its folder with --data")
        with closing(open_database(settings)) as database:
            yield database


@contextmanager
def throwaway_engine(clock: "Clock | None" = None, model: str | None = None) -> Iterator["Engine"]:
    """Embedded and local whatever the environment says, so that no real store is touched."""
    from foreword.engine import Engine, wall_clock
    from foreword.settings import load_settings
    from foreword.workers.embedded import run_workers

    with TemporaryDirectory(prefix="foreword-") as folder:
        settings = load_settings(
            embedded=True, data=folder, embedding_model=model, llm="none", reranker="local"
        )
        with Engine(settings, clock or wall_clock) as engine:
            run_workers(engine)
            yield engine

"""`foreword worker`, `beat` and `reindex`."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.cli.connection import Data, connect
from foreword.cli.store import opened
from foreword.contracts.local import served_url
from foreword.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from foreword.settings import Settings

PROGRESS_BATCHES = 20

app = typer.Typer()


@app.command()
def worker(
    queues: Annotated[
        str | None,
        typer.Option(help="Some of index, model, bulk, nightly and backfill, with commas. Default: all."),
    ] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Processes. Default: 2.")] = None,
) -> None:
    """Run a fleet's jobs. Fresh messages go first, and SIGTERM lets running jobs finish.

    Example: foreword worker --queues index,model --concurrency 4
    """
    from foreword.store.work import LANES
    from foreword.workers import app as celery

    options = [f"--concurrency={concurrency}"] if concurrency else []
    if queues is not None:
        if not set(queues.split(",")) <= set(LANES):
            raise Invalid(f"--queues: choose from {', '.join(LANES)}, with commas between them")
        options.append(f"--queues={queues}")
    raise typer.Exit(celery.start(["--quiet", "worker", *options]) or 0)


@app.command()
def beat() -> None:
    """Keep a fleet's schedule. A second one may run, and each job still fires once.

    Example: foreword beat
    """
    from foreword.workers import app as celery

    raise typer.Exit(celery.start(["--quiet", "beat"]) or 0)


@app.command()
def reindex(
    data: Data = None,
    model: Annotated[
        str | None, typer.Option(help="Change to this embedding model: multilingual, a hub name or a folder.")
    ] = None,
) -> None:
    """Rebuild the index from SQL, while reads go on.

    With --model, it builds that model's index beside the one in use, and the store remembers the choice. At
    its next start, the service catches up with what was written meanwhile, and drops the old vectors.

    Example: foreword reindex --model multilingual
    """
    from foreword.settings import load_settings

    settings = load_settings(data=data, embedding_model=model or None)
    names_model = "embedding_model" in settings.model_fields_set
    if settings.fleet:
        _rebuild_here(settings, bool(model))
    elif data is None and os.environ.get("FOREWORD_URL") and not served_url(settings.data):
        if model:
            raise Invalid("--model needs the store itself: run it where the service runs, or give --data")
        _ask_service(None)
    elif served_url(settings.data) and not (names_model and _changes_model(settings)):
        _ask_service(settings.data)
        if model:
            _choose_served(settings)
    else:
        _rebuild_here(settings, bool(model))


def _changes_model(settings: "Settings") -> bool:
    from foreword.index.model import space_of, with_stored_model
    from foreword.store.spaces import serving_space

    with opened(settings.data) as database, database.read() as connection:
        return serving_space(connection) != space_of(with_stored_model(settings, database).embedding_model)


def _choose_served(settings: "Settings") -> None:
    """This takes back an earlier choice that the service has not started with yet."""
    from foreword.engine import Engine

    with Engine(settings, reindexing=True) as engine:
        engine.note_space(chosen_at=engine.clock())


def _ask_service(data: Path | None) -> None:
    with connect(data) as client:
        client.run_job("reindex")
        while (job := client.status()["jobs"]["reindex"])["pending"]:
            time.sleep(0.2)
    if job["failed"]:
        raise Unavailable("the service could not rebuild its index: `foreword jobs failures` has the cause")
    typer.echo("The service has rebuilt its index, with the embedding model that it runs.")


def _rebuild_here(settings: "Settings", chosen: bool) -> None:
    from foreword.engine import Engine
    from foreword.jobs.reindex import rebuild
    from foreword.logs import describe
    from foreword.store.database import UNREACHABLE

    changes_model = _changes_model(settings)
    with Engine(settings, reindexing=True) as engine:
        if engine.holds_folder:
            engine.index.drop()  # nothing else is reading it, so start clean
        elif not (settings.fleet or changes_model):
            raise Unavailable(f"the data folder {settings.data} is held by a process that serves no URL")
        done = 0
        try:
            for batches, handled in enumerate(rebuild(engine), 1):
                done += handled
                if batches % PROGRESS_BATCHES == 0:
                    typer.echo(f"{done:,} memories so far", err=True)
        except UNREACHABLE as error:
            raise Unavailable(f"the database is out of reach ({describe(error)}): run this again") from None
        if chosen:
            engine.note_space(chosen_at=engine.clock())
    typer.echo(f"Indexed {done:,} memories with {engine.settings.embedding_model}.")
    if chosen and os.environ.get("FOREWORD_EMBEDDING_MODEL", "") not in ("", settings.embedding_model):
        typer.echo("Unset FOREWORD_EMBEDDING_MODEL, which names another model, and restart the service.")
    elif changes_model and chosen:
        typer.echo("The service uses this model from its next start.")
    elif changes_model:
        typer.echo("To use this model, restart the service with the same FOREWORD_EMBEDDING_MODEL.")

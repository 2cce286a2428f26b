"""`foreword worker` and `foreword beat`."""

from typing import Annotated

import typer

from foreword.errors import Invalid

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

"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from foreword.cli import (
    backup,
    demo,
    doctor,
    documents,
    fleet,
    graph,
    jobs,
    keys,
    learn,
    mcp,
    memories,
    notes,
    recall,
    review,
    serve,
    skills,
    transfer,
    users,
)
from foreword.cli.output import printable
from foreword.errors import ForewordError

app = typer.Typer(
    help="A memory service for LLM agents.\n\nExample: foreword demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.app)
app.add_typer(serve.app)
app.add_typer(transfer.app)
app.add_typer(recall.app)
app.add_typer(memories.app)
app.add_typer(documents.app)
app.add_typer(users.app)
app.add_typer(jobs.app)
app.add_typer(notes.app)
app.add_typer(graph.app)
app.add_typer(mcp.app)
app.add_typer(skills.app)
app.add_typer(fleet.app)
app.add_typer(keys.app)
app.add_typer(backup.app)
app.add_typer(doctor.app)
app.add_typer(learn.app)
app.add_typer(review.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"foreword {version('foreword')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin, and crawl on a busy machine
    atexit.register(gc.freeze)  # a last collection would take a sixth of a short command's time
    try:
        app()
    except ForewordError as error:
        sys.exit(printable(f"foreword: {error}"))

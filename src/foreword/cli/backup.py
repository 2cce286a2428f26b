"""`foreword backup`, `erasures` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from foreword.cli.connection import Json
from foreword.cli.output import report
from foreword.cli.store import Folder, database_errors, opened

app = typer.Typer()


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A file to create.")], data: Folder = None) -> None:
    """Copy the whole store into one file, while the service runs.

    Example: foreword backup monday.db
    """
    from foreword.transfer.backup import back_up

    with opened(data) as database:
        back_up(database, file)
    typer.echo(f"Wrote {file}: {file.stat().st_size / 1e6:,.1f} MB", err=True)


@app.command()
def erasures(data: Folder = None) -> None:
    """Print the text-free log of erasures and revoked keys, as JSON Lines, for a later restore.

    Example: foreword erasures >> erasures.jsonl
    """
    from foreword.transfer.erasure_log import read_log

    with opened(data) as database, database.read() as connection:
        for entry in read_log(connection):
            typer.echo(entry.model_dump_json())


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `foreword backup`.")],
    erasures: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="From `foreword erasures`, for a store that was lost."
        ),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard what the store holds now.")] = False,
    data: Folder = None,
    as_json: Json = False,
) -> None:
    """Put a backup in place of a stopped service's store, less what has been erased since.

    Example: foreword restore monday.db --replace --erasures erasures.jsonl
    """
    from foreword.settings import load_settings
    from foreword.transfer import restore as restoring
    from foreword.transfer.erasure_log import read_log_file

    with database_errors():
        log = list(read_log_file(erasures)) if erasures else []
        restored = restoring.restore(load_settings(data=data), file, log, replace=replace)
    counts = ", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in restored.items())
    report(restored, as_json, f"Restored. {counts}")

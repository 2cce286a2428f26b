"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import sys

import typer

from foreword.cli import fleet, learn, serve
from foreword.errors import ForewordError

app = typer.Typer(
    help="A memory service for LLM agents.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(serve.app)
app.add_typer(fleet.app)
app.add_typer(learn.app)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app()
    except ForewordError as error:
        sys.exit(f"foreword: {error}")

"""`foreword notes`: an agent's notes as a Markdown file, stamped with the version that it was read at."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.cli.connection import Data, Json, UserId, connect
from foreword.cli.output import emit, printable, report
from foreword.errors import Conflict, ForewordError, Invalid

if TYPE_CHECKING:
    from foreword.contracts.replies import Notes

app = typer.Typer()
notes = typer.Typer(
    help="Read and edit an agent's notes as Markdown.\n\nExample: foreword notes edit --user ada",
    no_args_is_help=True,
)
app.add_typer(notes, name="notes")

Name = Annotated[str, typer.Option(help="Which of the user's notes.")]
_STAMP = re.compile(r"^[ \t]*<!-- foreword notes, version (\d{1,18}) of (.*) -->[ \t]*$\n?", re.MULTILINE)


@notes.command()
def show(user: UserId, name: Name = "default", data: Data = None, as_json: Json = False) -> None:
    """Print the notes, under a comment that holds their version.

    Example: foreword notes show --user ada > notes.md
    """
    with connect(data) as client:
        current = client.get_notes(user, name)
    if as_json:
        emit(current)
    elif sys.stdout.isatty():
        typer.echo(printable(_as_file(user, current)), nl=False)
    else:
        sys.stdout.buffer.write(_as_file(user, current).encode())


@notes.command()
def put(file: Path, user: UserId, name: Name = "default", data: Data = None, as_json: Json = False) -> None:
    """Store a file from `notes show`, unless the notes have changed since. The file gets the new version.

    Example: foreword notes put notes.md --user ada
    """
    stored = _store(file, user, name, data)
    report(stored, as_json, f"The notes are at version {stored['version']}.")
    try:
        if file.is_file():
            file.write_text(_as_file(user, stored), encoding="utf-8")
    except OSError as error:
        typer.echo(printable(f"{file} keeps its old version number: {error.strerror}"), err=True)


@notes.command()
def edit(user: UserId, name: Name = "default", data: Data = None) -> None:
    """Open the notes in $VISUAL or $EDITOR, and store them when it closes.

    Example: foreword notes edit --user ada --name reporter
    """
    with connect(data) as client:
        before = _as_file(user, client.get_notes(user, name)).encode()
    with tempfile.NamedTemporaryFile(prefix="notes-", suffix=".md", delete=False) as draft:
        draft.write(before)
    file = Path(draft.name)
    try:
        _run_editor(file)
        if file.read_bytes() == before:
            typer.echo("Nothing was changed.")
        else:
            typer.echo(f"The notes are at version {_store(file, user, name, data)['version']}.")
    except ForewordError as error:
        if file.read_bytes() != before:
            raise type(error)(f"{error}. Your text is kept in {file}") from None
        file.unlink()
        raise
    file.unlink()


def _run_editor(file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    try:
        subprocess.run([*shlex.split(editor, posix=os.name != "nt"), file], check=True)
    except (OSError, ValueError, subprocess.CalledProcessError):
        raise Invalid(f"the editor `{editor}` failed, so nothing was stored") from None


def _whose(user: str, name: str) -> str:
    return f"{json.dumps(name)} for {json.dumps(user)}"


def _as_file(user: str, current: "Notes") -> str:
    text = current["text"].removesuffix("\n")
    return (
        f"<!-- foreword notes, version {current['version']} of {_whose(user, current['name'])} -->\n{text}\n"
    )


def _store(file: Path, user: str, name: str, data: Path | None) -> "Notes":
    """A file with no stamp can only be the first version."""
    text = _read(file)
    stamp = _STAMP.search(text)
    if stamp and stamp[2] != _whose(user, name):
        raise Invalid(f"{file}: holds the notes {stamp[2][:80]}: give the same --user and --name")
    text = _STAMP.sub("", text, count=1).rstrip().lstrip("\n")
    with connect(data) as client:
        try:
            return client.put_notes(user, text, version=int(stamp[1]) if stamp else 0, name=name)
        except Conflict:
            cause = "the notes have changed since it was read" if stamp else "it has no version comment"
            raise Conflict(
                f"{file}: {cause}. Run `foreword notes show` and merge your text into that"
            ) from None


def _read(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8").lstrip("\ufeff")
    except OSError as error:
        raise Invalid(f"{file}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Invalid(f"{file}: is not UTF-8 text: save the file as UTF-8")
    return text

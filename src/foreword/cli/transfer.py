"""`foreword import` and `foreword export`."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from foreword.cli.connection import Data, Json, Scope, UserId, connect
from foreword.cli.output import printable, report
from foreword.errors import ForewordError, Invalid, Unavailable

if TYPE_CHECKING:
    from rich.progress import Progress

    from foreword.client import Foreword
    from foreword.transfer.files import Entry
    from foreword.transfer.transcripts import Transcript

app = typer.Typer()
POLL_SECONDS = 0.1

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        exists=True,
        allow_dash=True,
        help="Files, zip archives, folders, or - for standard input.",
    ),
]
DefaultUser = Annotated[
    str | None, typer.Option("--user", "-u", metavar="ID", help="For lines with no user_id.")
]
DefaultSession = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="For lines with no session_id.")
]


@app.command("import")
def import_files(
    files: Files,
    user: DefaultUser = None,
    session: DefaultSession = None,
    scope: Annotated[
        str | None, typer.Option(metavar="ID", help="For new messages and memories with none.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="For times that name none: UTC, Europe/Paris.")
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read a date such as 01/02/2024.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait until all of it is searchable.")] = True,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Import transcripts, CSV, or the history of ChatGPT, Claude, Codex, Mem0 or Foreword.

    It stops at a bad line. It is safe to interrupt and to run again: nothing is stored twice.

    \b
    Examples:
      foreword import chats/*.jsonl
      foreword import chatgpt-export.zip --user ada
      foreword import ~/.claude/projects ~/.codex/sessions --user ada
      foreword export --user ada | foreword import - --data ./copy
    """
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    from foreword.text.languages import multilingual_advice
    from foreword.transfer.sending import send
    from foreword.transfer.times import Times
    from foreword.transfer.transcripts import Transcript

    try:
        times = Times(ZoneInfo(timezone) if timezone else None, day_first)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid("--timezone: must be the name of a zone, such as UTC or Europe/Paris") from None
    counts = Counter(stored=0, duplicates=0, skipped=0)
    with connect(data) as client, _progress() as progress:
        before, sample = client.status(), list[str]()
        failed = before["jobs"]["index"]["failed"]
        try:
            records = _records(files, lambda: Transcript(user, session, times), progress)
            records = records if scope is None else _in_scope(records, scope)
            for batch in send(_sampled(records, sample), client.import_records):
                counts.update(batch)
        except ForewordError as error:
            if not counts.total():
                raise
            raise type(error)(
                f"{error}\nStopped with {_in_words(counts)}. A new run goes on from there."
            ) from None
        if wait and (failed := _wait_for_index(client, progress) - failed) > 0:
            raise Unavailable(f"{_in_words(counts)}, but {failed} indexing jobs failed: see `foreword jobs`")
    report(counts, as_json, f"Records: {_in_words(counts)}.")
    if before.get("english_only") and (advice := multilingual_advice(sample)):
        print(f"foreword: {advice}", file=sys.stderr)


@app.command()
def export(user: UserId, scope: Scope = None, data: Data = None) -> None:
    """Write all that is held about a user to standard output, as JSON Lines.

    \b
    Example:
      foreword export --user ada > ada.jsonl
    """
    if data and not data.is_dir():
        raise Invalid(f"the data folder {data} does not exist")
    line, on_screen = "{}", sys.stdout.isatty()
    with connect(data) as client, _progress() as progress:
        task = progress.add_task("Exporting", total=None, visible=not on_screen)
        for line in client.export(user, scope=scope):
            sys.stdout.buffer.write(f"{printable(line) if on_screen else line}\n".encode())
            progress.advance(task, len(line))
    if json.loads(line).get("type") != "end":
        raise Unavailable("the export was cut short: its `end` record is missing")


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    shown = sys.stderr.isatty()
    return Progress(console=Console(stderr=True), disable=not shown, transient=True, redirect_stdout=False)


def read_file(
    path: Path, transcript: "Transcript", watch: Callable[[BinaryIO], BinaryIO] = lambda file: file
) -> Iterator["Entry"]:
    from foreword.transfer.reading import read_records

    piped = str(path) == "-"
    name = "standard input" if piped else str(path)
    try:
        with sys.stdin.buffer if piped else path.open("rb") as file:
            yield from read_records(watch(file), name, transcript)
    except OSError as error:
        raise Invalid(f"{name}: {error.strerror}") from None
    if transcript.ignored:
        fields = ", ".join(sorted(transcript.ignored)[:10])
        transcript.notes.add(f"these fields are not kept: {fields}")
    _tell(name, transcript.notes)


def _tell(name: str, notes: set[str]) -> None:
    for note in sorted(notes):
        print(printable(f"foreword: {name}: {note}"), file=sys.stderr)


def _records(
    paths: list[Path], transcript: Callable[[], "Transcript"], progress: "Progress"
) -> Iterator["Entry"]:
    from foreword.transfer.archives import in_folder
    from foreword.transfer.reading import of_known_files

    notes = {path: set[str]() for path in paths}
    within = {path: in_folder(path, notes[path]) if path.is_dir() else [path] for path in paths}
    files = [file for found in within.values() for file in found]
    size = sum(file.stat().st_size for file in files) if all(file.is_file() for file in files) else None
    task = progress.add_task("Storing", total=size)

    def watch(file: BinaryIO) -> BinaryIO:
        return progress.wrap_file(file, task_id=task) if size else file

    for path, found in within.items():
        yield from of_known_files((read_file(file, transcript(), watch) for file in found), notes[path])
        _tell(str(path), notes[path])


def _sampled(records: Iterator["Entry"], sample: list[str]) -> Iterator["Entry"]:
    """Pass the records on, and keep in `sample` the starts of users' texts from all over them."""
    from foreword.text.languages import JUDGED_CHARS, SAMPLE

    stride = 1
    for number, record in enumerate(records):
        if number % stride == 0 and record.value.get("role", "user") == "user":
            text = record.value.get("content") or record.value.get("text")
            if isinstance(text, list):
                text = next(
                    (block["text"] for block in text if isinstance(block, dict) and "text" in block), ""
                )
            if isinstance(text, str):
                sample.append(text[:JUDGED_CHARS])
            if len(sample) == 2 * SAMPLE:
                del sample[::2]
                stride = 2 * stride + 1  # odd, since users speak every other turn
        yield record


def _in_scope(records: Iterator["Entry"], scope: str) -> Iterator["Entry"]:
    for entry in records:
        if entry.value["type"] not in ("new_message", "new_memory"):
            raise Invalid(f"{entry.place}: an export keeps its own scopes: leave out --scope")
        yield entry._replace(value=entry.value | {"scope": entry.value.get("scope") or scope})


def _wait_for_index(client: "Foreword", progress: "Progress") -> int:
    """Gives the number of indexing jobs that have failed."""
    task, most = progress.add_task("Indexing"), 0
    while (index := client.status()["jobs"]["index"])["pending"]:
        most = max(most, index["pending"])
        progress.update(task, total=most, completed=most - index["pending"])
        time.sleep(POLL_SECONDS)
    return int(index["failed"])


def _in_words(counts: Counter[str]) -> str:
    words = f"{counts['stored']:,} stored, {counts['duplicates']:,} already there"
    if counts["skipped"]:
        words += f", {counts['skipped']:,} skipped (receipts, expired, or resting on what is not there)"
    return words

"""`foreword demo`."""

from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.cli.output import printable
from foreword.cli.store import throwaway_engine
from foreword.cli.transfer import DefaultSession, DefaultUser, read_file
from foreword.errors import Invalid

if TYPE_CHECKING:
    from foreword.cli.replay import Line

app = typer.Typer()
CONVERSATION = Path(__file__).with_name("demo.jsonl")
MOST_MESSAGES = 1_000


@app.command()
def demo(
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="A transcript of your own, as for import."),
    ] = None,
    user: DefaultUser = None,
    session: DefaultSession = None,
) -> None:
    """Take a conversation through the real pipeline, over simulated weeks.

    It needs no service and no key, works in a temporary folder, and sends no text anywhere.

    \b
    Examples:
      foreword demo
      foreword demo chats.jsonl
    """
    from rich.console import Console
    from rich.text import Text

    from foreword.cli.replay import Replay, SimulatedClock
    from foreword.cli.story import panels
    from foreword.engine import wall_clock

    console = Console(highlight=False)
    found = _read(file or CONVERSATION, user or "you", session or "chat")
    first = found[0][1]
    lines = [line for line in found[:MOST_MESSAGES] if line[1].user_id == first.user_id]
    part = " (the first user's, from the start of the file)" if len(lines) < len(found) else ""
    console.print(
        Text(printable(f"{len(lines):,} messages with {first.user_id}{part}, on a simulated clock"), "bold")
    )

    clock = SimulatedClock(first.at or wall_clock())
    with throwaway_engine(clock) as engine:
        replay = Replay(engine, clock, first.user_id)
        for name, run in groupby(lines, lambda line: line[1].session_id):
            began = replay.session(turns := list(run))
            console.print(Text(printable(f"  {began:%d %b %Y} {len(turns):4} in {name}"), "dim"))
    for panel in panels(replay.story):
        console.print(panel)


def _read(path: Path, user: str, session: str) -> list["Line"]:
    """One more than is used, if the file has it."""
    from foreword.transfer.importing import checked
    from foreword.transfer.records import NewMessage
    from foreword.transfer.transcripts import Transcript

    lines = []
    for place, given in islice(read_file(path, Transcript(user, session)), MOST_MESSAGES + 1):
        if not isinstance(record := checked(place, given), NewMessage):
            raise Invalid(f"{place}: the demo takes transcripts: give other files to `foreword import`")
        lines.append((place, record))
    if not lines:
        raise Invalid(f"{path}: holds no messages")
    return lines

"""What commands share: their options, and the way to a service."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.contracts.local import served_url, stored_key

if TYPE_CHECKING:
    from foreword.client import Foreword

Data = Annotated[
    Path | None, typer.Option("--data", metavar="DIR", help="Work on this data folder, with no service.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]
UserId = Annotated[str, typer.Option("--user", "-u", metavar="ID", help="Whose memory.")]
AnyUser = Annotated[str | None, typer.Option("--user", "-u", metavar="ID", help="For this user only.")]
Collection = Annotated[str | None, typer.Option(metavar="NAME", help="A collection, in place of a user.")]
Collections = Annotated[
    list[str] | None, typer.Option("--collection", metavar="NAME", help="Draw on it too. May be repeated.")
]
SessionId = Annotated[str, typer.Option("--session", "-s", metavar="ID", help="Which conversation.")]
Scope = Annotated[
    str | None, typer.Option("--scope", metavar="ID", help="Only this part of a user's memory.")
]
Scopes = Annotated[
    list[str] | None, typer.Option("--scope", metavar="ID", help="A scope to see; may repeat.")
]
Limit = Annotated[int, typer.Option(help="How many to show.")]
Cursor = Annotated[str | None, typer.Option(help="Go on from where the last page ended.")]


def connect(data: Path | None) -> "Foreword":
    """A client, to be used in a `with`. A folder that `foreword serve` holds is reached through it."""
    from foreword.client import Foreword

    if data and (url := served_url(data)):
        return Foreword(url, os.environ.get("FOREWORD_API_KEY") or stored_key(data))
    return Foreword(data=data)

"""What commands share: their options, the way to a service, and safe printing."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foreword.local import served_url, stored_key

if TYPE_CHECKING:
    from foreword.client import Foreword

Data = Annotated[
    Path | None, typer.Option("--data", metavar="DIR", help="Work on this data folder, with no service.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the reply as JSON.")]
UserId = Annotated[str, typer.Option("--user", "-u", metavar="ID", help="Whose memory.")]

# Control characters but tab and line feed, the marks that reorder text, and what UTF-8 cannot hold.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def connect(data: Path | None) -> "Foreword":
    """A client, to be used in a `with`. A folder that `foreword serve` holds is reached through it."""
    from foreword.client import Foreword

    if data and (url := served_url(data)):
        return Foreword(url, os.environ.get("FOREWORD_API_KEY") or stored_key(data))
    return Foreword(data=data)


def printable(text: str) -> str:
    """Text that cannot drive a terminal. Valid JSON stays valid, and means the same."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def show(text: str) -> None:
    """Print text that may hold a user's words."""
    typer.echo(printable(text))


def emit(value: object) -> None:
    """Print JSON."""
    show(json.dumps(value, ensure_ascii=False, indent=2))

"""Printing replies, as text or JSON, so that stored words cannot drive a terminal."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import typer

# Control characters but tab and line feed, the marks that reorder text, and what UTF-8 cannot hold.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot drive a terminal. Valid JSON stays valid, and means the same."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def show(text: str) -> None:
    """Print text that may hold a user's words."""
    typer.echo(printable(text))


def emit(value: object) -> None:
    """Print JSON."""
    show(json.dumps(value, ensure_ascii=False, indent=2))


def report(reply: object, as_json: bool, text: str) -> None:
    if as_json:
        emit(reply)
    else:
        show(text)


def table(rows: Iterable[Mapping[str, Any]], *columns: str) -> str:
    """One line a row, whatever its text holds. Only the last column may be long."""
    cells = [[" ".join(str("-" if row[c] is None else row[c]).split()) for c in columns] for row in rows]
    if not cells:
        return "(none)"
    cells.insert(0, [column.upper() for column in columns])
    widths = [*(max(len(row[n]) for row in cells) for n in range(len(columns) - 1)), 0]
    return "\n".join("  ".join(map(str.ljust, row, widths)) for row in cells)


def listing(page: Mapping[str, Any], as_json: bool, *columns: str) -> None:
    report(page, as_json, table(page["results"], *columns))
    if page.get("next_cursor") and not as_json:
        typer.echo(f"There is more: add --cursor {page['next_cursor']}", err=True)


def fields(values: Mapping[str, Any]) -> str:
    """A `name: value` line for each value that is set."""
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in values.items()
        if value not in (None, "", [], {})
    )
    return "\n".join(line.replace("\n", "\n  ") for line in lines)

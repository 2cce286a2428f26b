"""The JSON values in a file, each with the place that an error should name."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import orjson

from foreword.errors import Invalid

BYTE_ORDER_MARK = "\ufeff"  # joining files leaves one at the start of any line


class Entry(NamedTuple):
    place: str
    value: dict[str, Any]


def read_objects(file: BinaryIO, name: str) -> Iterator[Entry]:
    """JSON Lines are streamed. A value that is laid out over several lines is read whole."""
    # Bad bytes pass the decoder, so that the parser can name their line.
    with io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape") as text:
        lines = enumerate((line.removeprefix(BYTE_ORDER_MARK) for line in text), 1)
        for number, line in lines:
            if not line.strip():
                continue
            if line.rstrip().endswith(("{", "[", ",")):
                line += _rest_of_value(lines)
            yield from objects_in(_parse(line, name, number), f"{name}, line {number}")


def objects_in(value: object, place: str, noun: str = "item") -> Iterator[Entry]:
    """An object, or each of a list of them."""
    listed = enumerate(value, 1) if isinstance(value, list) else [(0, value)]
    for number, item in listed:
        where = f"{place}, {noun} {number}" if number else place
        if not isinstance(item, dict):
            raise Invalid(f"{where}: must be a JSON object")
        yield Entry(where, item)


def _rest_of_value(lines: Iterator[tuple[int, str]]) -> str:
    """Up to the unindented bracket that ends an indented value, or else to the end of the file."""
    rest: list[str] = []
    for _, line in lines:
        rest.append(line)
        if line.rstrip() in ("}", "]") and rest[0][0] in " \t":
            break
    return "".join(rest)


def _parse(text: str, name: str, first_line: int) -> object:
    try:
        return orjson.loads(text.rstrip())
    except orjson.JSONDecodeError as error:
        for number, line in enumerate(text.split("\n"), first_line):
            if "\0" in line or line.encode(errors="replace").decode() != line:
                raise Invalid(f"{name}, line {number}: is not UTF-8 text: save the file as UTF-8") from None
        place = f"{name}, line {first_line + error.lineno - 1}"
        if error.pos >= len(text.rstrip()):
            raise Invalid(f"{place}: is cut short: its JSON does not end") from None
        raise Invalid(f"{place}: is not JSON: {error.msg} at column {error.colno}") from None

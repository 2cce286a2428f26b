"""The JSON objects in a file, each with the place that an error should name. Nothing is read whole."""

import io
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple, TextIO

import ijson
import orjson

from foreword.errors import Invalid

BYTE_ORDER_MARK = "\ufeff"  # joining files leaves one at the start of any line
PIECE_CHARS = 2**20
# Lists that a document wraps: what to call an item, and the fields of which it has one.
_WRAPPED = dict.fromkeys(("results", "records", "memories"), ("memory", {"memory"}))
_WRAPPED["conversations"] = ("conversation", {"mapping", "chat_messages"})
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)

Event = tuple[str, Any]


class Entry(NamedTuple):
    place: str
    value: dict[str, Any]


class Piece(NamedTuple):
    line: int
    text: str
    ends_line: bool


def as_text(file: BinaryIO) -> TextIO:
    # Bad bytes pass the decoder, so that `checked_text` can name their line.
    return io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape")


def checked_text(text: str, name: str, line: int) -> str:
    if "\0" in text or not (text.isascii() or text.encode(errors="replace").decode() == text):
        raise Invalid(f"{name}, line {line}: is not UTF-8 text: save the file as UTF-8")
    return text


def read_objects(file: BinaryIO, name: str) -> Iterator[Entry]:
    """From JSON Lines, from documents, and from the lists that those are or wrap."""
    with as_text(file) as text:
        pieces = _pieces(text, name)
        for piece in pieces:
            if not (line := piece.text.strip()):
                continue
            place = f"{name}, line {piece.line}"
            if piece.ends_line and not line.endswith(("{", "[", ",")):
                yield from _unwrapped(_parse(piece.text.rstrip(), place), place)
            else:
                yield from _streamed(_events(chain([piece], pieces), name), place)


def objects_in(value: object, place: str, noun: str = "item") -> Iterator[Entry]:
    """An object, or each of a list of them."""
    if isinstance(value, list):
        return _numbered(value, place, noun)
    return iter([_entry(value, place)])


def _entry(value: object, place: str) -> Entry:
    if not isinstance(value, dict):
        raise Invalid(f"{place}: must be a JSON object")
    return Entry(place, value)


def _numbered(items: Iterable[object], place: str, noun: str) -> Iterator[Entry]:
    return (_entry(item, f"{place}, {noun} {number}") for number, item in enumerate(items, 1))


def _pieces(text: TextIO, name: str) -> Iterator[Piece]:
    """Lines. A long one is cut after commas, which are never inside an escape."""
    line, begun, held = 1, False, ""
    while (read := text.readline(PIECE_CHARS)) or held:
        piece = held + checked_text(read if begun else read.removeprefix(BYTE_ORDER_MARK), name, line)
        begun = len(read) == PIECE_CHARS and not read.endswith("\n")
        cut = piece.rfind(",") + 1 if begun else len(piece)
        piece, held = piece[:cut], piece[cut:]
        if _SURROGATE.search(piece):  # JavaScript leaves half of an emoji where it cuts a string short
            piece = _ESCAPE.sub(lambda found: found[1] or r"\ufffd", piece)
        yield Piece(line, piece, not begun)
        line += not begun


def _parse(text: str, place: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if error.pos >= len(text):
            raise Invalid(f"{place}: is cut short: its JSON does not end") from None
        raise Invalid(f"{place}: is not JSON: {error.msg} at column {error.colno}") from None


def _noun(field: str, first: object) -> str | None:
    """What the items of this field are, if it is a list of records and the rest only wraps it."""
    noun, marks = _WRAPPED.get(field, (None, set()))
    return noun if isinstance(first, dict) and marks & first.keys() else None


def _unwrapped(value: object, place: str) -> Iterator[Entry]:
    if isinstance(value, dict):
        for field in _WRAPPED.keys() & value.keys():
            if isinstance(items := value[field], list) and items and (noun := _noun(field, items[0])):
                return _numbered(items, place, noun)
    return objects_in(value, place)


def _events(pieces: Iterator[Piece], name: str) -> Iterator[Event]:
    """The parser's events, up to the end of a line on which no value is open."""
    events = ijson.sendable_list()
    parser, depth = ijson.basic_parse_coro(events, multiple_values=True), 0
    for piece in pieces:
        problem = None
        try:
            if piece.text:
                parser.send(piece.text.encode())
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            problem = str(error).partition("\n")[0].rpartition("error: ")[2]  # the rest quotes the file
        for event in events:
            depth += event[0].startswith("start_") - event[0].startswith("end_")
            yield event
        events.clear()
        if problem:
            raise Invalid(f"{name}, line {piece.line}: is not JSON: {problem}")
        if piece.ends_line and not depth:
            return
    if depth:
        raise Invalid(f"{name}, line {piece.line}: is cut short: its JSON does not end")


def _streamed(events: Iterator[Event], place: str) -> Iterator[Entry]:
    try:
        for event in events:
            if event[0] == "start_array":
                yield from _numbered(_items(events), place, "item")
            elif event[0] == "start_map":
                yield from _streamed_object(events, place)
            else:
                yield _entry(event[1], place)
    except RecursionError:
        raise Invalid(f"{place}: is nested too deep") from None


def _streamed_object(events: Iterator[Event], place: str) -> Iterator[Entry]:
    fields, wraps = {}, False
    for field in _fields(events):
        if (event := next(events))[0] != "start_array":
            fields[field] = _value(event, events)
            continue
        items = _items(events)
        first = list(islice(items, 1))
        if first and (noun := _noun(field, first[0])):
            wraps = True
            yield from _numbered(chain(first, items), place, noun)
        else:
            fields[field] = [*first, *items]
    if not wraps:
        yield Entry(place, fields)


def _fields(events: Iterator[Event]) -> Iterator[str]:
    while (event := next(events))[0] != "end_map":
        yield event[1]


def _items(events: Iterator[Event]) -> Iterator[object]:
    while (event := next(events))[0] != "end_array":
        yield _value(event, events)


def _value(event: Event, events: Iterator[Event]) -> object:
    kind, value = event
    if kind == "start_map":
        return {field: _value(next(events), events) for field in _fields(events)}
    if kind == "start_array":
        return list(_items(events))
    if kind == "number" and (isinstance(value, Decimal) or not -(2**63) <= value < 2**64):
        return float(Decimal(value))  # as orjson reads it
    return value

"""CSV: a row is a message, or a prompt with its response."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import orjson

from foreword.contracts.fields import MAX_BODY_BYTES
from foreword.errors import Invalid
from foreword.transfer.files import BYTE_ORDER_MARK, Entry, as_text, checked_text
from foreword.transfer.formats.turns import Json, result
from foreword.transfer.transcripts import TIME_FIELDS, Transcript, role_of

MOST_LINES_TO_HEADER = 20
# The names that a column goes by, the surest first.
_COLUMNS = {
    "role": ("role", "author_role", "sender", "author", "from", "speaker"),
    "content": ("content", "text", "message", "body", "value"),
    "prompt": ("prompt", "question", "user_message", "input"),
    "response": ("response", "answer", "assistant_message", "completion", "output"),
    "user_id": ("user_id", "user"),
    "session_id": ("session_id", "conversation_id", "chat_id", "thread_id", "session", "conversation"),
    "id": ("message_id", "id"),
    "at": TIME_FIELDS,
    "time": ("time",),
    "name": ("name",),
    "tool_calls": ("tool_calls",),
    "tool_call_id": ("tool_call_id",),
}
_NOT_IN_NAME = re.compile(r"[\W_]")
_WHOLE_NUMBER = re.compile(r"(\d+)\.0")  # as pandas writes a column that has gaps
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")


def lines(file: BinaryIO, name: str, transcript: Transcript) -> Iterator[Entry]:
    csv.field_size_limit(MAX_BODY_BYTES)
    with as_text(file) as text:
        texts = (checked_text(line, name, n).removeprefix(BYTE_ORDER_MARK) for n, line in enumerate(text, 1))
        above, delimiter, header = _header(texts, name)
        columns = _columns(header)
        transcript.ignored.update(
            title for n, title in enumerate(header) if title and n not in columns.values()
        )
        rows = csv.reader(texts, delimiter=delimiter, strict=True, skipinitialspace=True)
        place = f"{name}, line {above + 1}"
        try:
            for row in rows:
                cells = [cell.strip() for cell in row]
                if any(cells[len(header) :]):
                    raise Invalid(
                        f"{place}: has more cells than the header: quote text that holds {delimiter!r}"
                    )
                if any(cells) and cells != header:  # joined files repeat their header
                    given = {field: cells[n] for field, n in columns.items() if n < len(cells) and cells[n]}
                    yield from (Entry(place, turn) for turn in _turns(given, columns, place, transcript))
                place = f"{name}, line {above + rows.line_num + 1}"
        except csv.Error as error:
            raise Invalid(f"{place}: is not CSV: {error}. Check its quotes") from None


def _header(texts: Iterator[str], name: str) -> tuple[int, str, list[str]]:
    """Its line, its delimiter and its cells. A title may stand above it."""
    for number, line in enumerate(islice(texts, MOST_LINES_TO_HEADER), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip() for cell in cells]
            if _columns(header):
                return number, delimiter, header
    raise Invalid(f"{name}: is not JSON, nor CSV with the columns role and content, or prompt and response")


def _columns(header: list[str]) -> dict[str, int]:
    """Where each field is, or nothing if this is no header."""
    titles = [_NOT_IN_NAME.sub("", title).lower() for title in header]
    found = {}
    for field, names in _COLUMNS.items():
        if known := [titles.index(key) for each in names if (key := each.replace("_", "")) in titles]:
            found[field] = known[0]
    for used, unused in [
        ({"role", "content"}, {"prompt", "response"}),
        ({"prompt", "response"}, {"role", "content"}),
    ]:
        if used <= found.keys():
            return {field: position for field, position in found.items() if field not in unused}
    return {}


def _turns(given: Json, columns: dict[str, int], place: str, transcript: Transcript) -> Iterator[Json]:
    for field in given.keys() & {"id", "user_id", "session_id"}:
        if whole := _WHOLE_NUMBER.fullmatch(given[field]):
            given[field] = whole[1]
    at, time = given.pop("at", ""), given.pop("time", "")
    if _TIME_OF_DAY.match(time) and not _TIME_OF_DAY.search(at):  # the date has a column of its own
        at = f"{at} {time}"
    given["at"] = transcript.times.read(at, f"{place}: at")
    if "prompt" in columns:
        texts = {"user": given.pop("prompt", None), "assistant": given.pop("response", None)}
        for role, text in texts.items():
            if text:
                yield given | {
                    "role": role,
                    "content": text,
                    "id": given.get("id") and f"{given['id']}/{role}",
                }
    elif "role" not in given:
        raise Invalid(f"{place}: role: is missing")
    elif role_of(given["role"]) == "tool":
        turn = result(given.pop("tool_call_id", "unknown"), given.get("content"))
        yield given | turn | {"name": None}
    elif "tool_calls" in given:
        try:
            yield given | {"tool_calls": orjson.loads(given["tool_calls"])}
        except orjson.JSONDecodeError:
            raise Invalid(f"{place}: tool_calls: must be JSON") from None
    elif "content" in given:
        yield given
    else:
        transcript.notes.add("rows with no text are not stored")

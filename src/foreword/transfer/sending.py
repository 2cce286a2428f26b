"""Sending records to `POST /v1/import` in batches, and naming the line of any that is refused."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from foreword.errors import Conflict, Invalid, TooLarge
from foreword.transfer.files import Entry

# A batch is one transaction, which live writes to SQLite wait for.
BATCH_RECORDS, BATCH_BYTES = 500, 2**20
WINDOW_RECORDS, WINDOW_BYTES = 10_000, 8 * 2**20
_REFUSAL = re.compile(r"records\.(\d+)(?:\.|: )")

Sized = tuple[Entry, int]
Post = Callable[[list[dict[str, Any]]], Any]


class Revisable(Entry):
    """A message that its application may write differently in a later export. The stored one stays."""


def send(entries: Iterable[Entry], post: Post) -> Iterator[dict[str, int]]:
    """Each batch's counts. It stops at a bad line: were it skipped, its session would be out of order."""
    for window in _chunks(map(_sized, entries), WINDOW_RECORDS, WINDOW_BYTES):
        for batch in _chunks(_by_session(window), BATCH_RECORDS, BATCH_BYTES):
            yield from _post([entry for entry, _ in batch], post)


def _sized(entry: Entry) -> Sized:
    try:
        return entry, len(orjson.dumps(entry.value))
    except orjson.JSONEncodeError:
        raise Invalid(f"{entry.place}: is nested too deep") from None


def _chunks(items: Iterable[Sized], most: int, most_bytes: int) -> Iterator[list[Sized]]:
    chunk: list[Sized] = []
    size = 0
    try:
        for item in items:
            if chunk and (len(chunk) == most or size + item[1] > most_bytes):
                yield chunk
                chunk, size = [], 0
            chunk.append(item)
            size += item[1]
    except Invalid:
        yield chunk  # the lines before a bad one are stored
        raise
    if chunk:
        yield chunk


def _by_session(window: list[Sized]) -> list[Sized]:
    """Interleaved sessions are brought together, since storing costs most per session and batch."""
    if any(entry.value.get("type") != "new_message" for entry, _ in window):
        return window
    sessions = defaultdict(list)
    for item in window:
        sessions[item[0].value["user_id"], item[0].value["session_id"]].append(item)
    return [item for items in sessions.values() for item in items]


def _post(batch: list[Entry], post: Post) -> Iterator[dict[str, int]]:
    while True:
        try:
            yield post([entry.value for entry in batch])
            return
        except (Invalid, Conflict, TooLarge) as error:
            if named := _REFUSAL.match(str(error)):
                number, cause = int(named[1]), str(error)[named.end() :]
            elif isinstance(error, TooLarge):  # a record past the limit is alone in its batch
                number, cause = 0, str(error)
            else:
                raise
            if number:
                yield from _post(batch[:number], post)
            if not (isinstance(error, Conflict) and isinstance(batch[number], Revisable)):
                raise type(error)(f"{batch[number].place}: {cause}") from None
        yield {"duplicates": 1}
        batch = batch[number + 1 :]

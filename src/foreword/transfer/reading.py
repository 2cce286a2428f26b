"""Any file that can be imported, as the records that `POST /v1/import` takes."""

from collections.abc import Iterator
from typing import BinaryIO

from foreword.errors import Invalid
from foreword.transfer.files import Entry, read_objects
from foreword.transfer.mem0 import is_mem0, mem0_memories
from foreword.transfer.transcripts import Transcript

_UNKNOWN = (
    "is not a message (with `role`), a conversation (with `messages`), a Mem0 export, "
    "or a line that follows the first of a Foreword export"
)


def read_records(file: BinaryIO, name: str, transcript: Transcript) -> Iterator[Entry]:
    entries, empty = read_objects(file, name), True
    for entry in entries:
        empty = False
        if entry.value.get("type") == "export":
            yield from _export(entry, entries)
        elif is_mem0(entry):
            yield from mem0_memories(entry, transcript.user)
        elif "role" in entry.value or "messages" in entry.value:
            for place, message in transcript.messages(entry):
                yield Entry(place, {"type": "new_message", **message})
        else:
            raise Invalid(f"{entry.place}: {_UNKNOWN}")
    if empty:
        raise Invalid(f"{name}: is empty")


def _export(header: Entry, entries: Iterator[Entry]) -> Iterator[Entry]:
    yield (entry := header)
    for count, entry in enumerate(entries, 1):
        if entry.value.get("type") == "export":
            break
        if entry.value.get("type") == "end" and str(entry.value.get("records")) != str(count):
            raise Invalid(
                f"{entry.place}: records: {count:,} came before this one, so lines were lost or added"
            )
        yield entry
        if entry.value.get("type") == "end":
            return
    raise Invalid(f"{entry.place}: the export is cut short here: its `end` record is missing")

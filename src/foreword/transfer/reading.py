"""Any file that can be imported, as the records that `POST /v1/import` takes."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO, cast

from foreword.contracts.formats import is_item
from foreword.errors import Invalid
from foreword.transfer.archives import DAMAGED, ZIP_START, in_archive
from foreword.transfer.files import Entry, read_objects
from foreword.transfer.formats import chatgpt, claude_ai, claude_code, codex, mem0, sharegpt, table
from foreword.transfer.sending import Revisable
from foreword.transfer.transcripts import Transcript

MOST_NESTED_ARCHIVES = 2
_UNKNOWN = (
    "is not a message (with `role`), a conversation (with `messages`), a part of a ChatGPT, Claude.ai, "
    "Claude Code, Codex, ShareGPT or Mem0 file, or a line that follows the first of a Foreword export"
)


def read_records(file: BinaryIO, name: str, transcript: Transcript, depth: int = 0) -> Iterator[Entry]:
    buffered = io.BufferedReader(cast(io.RawIOBase, file))
    start = buffered.peek()
    if start.startswith(ZIP_START):
        return _from_archive(buffered, name, transcript, depth)
    if _is_table(start, name.lower()):
        return _messages(table.lines(buffered, name, transcript), transcript)
    return _from_json(read_objects(buffered, name), name, transcript)


def _is_table(start: bytes, name: str) -> bool:
    if name.endswith((".json", ".jsonl", ".csv", ".tsv")):
        return name.endswith("sv")
    return start.removeprefix(BOM_UTF8).lstrip()[:1] not in (b"", b"{", b"[")


def _from_archive(file: BinaryIO, name: str, transcript: Transcript, depth: int) -> Iterator[Entry]:
    if depth == MOST_NESTED_ARCHIVES:
        raise Invalid(f"{name}: is inside too many archives: unpack it first")
    try:
        for member, path in in_archive(file, name, transcript.notes):
            yield from read_records(member, path, transcript.for_next_file(), depth + 1)
    except DAMAGED:
        raise Invalid(f"{name}: is a damaged zip archive, or one of a kind to unpack first") from None


def _from_json(entries: Iterator[Entry], name: str, transcript: Transcript) -> Iterator[Entry]:
    empty = True
    for entry in entries:
        empty, value = False, entry.value
        if value.get("type") == "export":
            yield from _export(entry, entries)
        elif mem0.is_mem0(entry):
            yield from mem0.mem0_memories(entry, transcript.user)
        elif "role" in value or "messages" in value or is_item(value):
            yield from _messages([entry], transcript)
        else:
            lines = _of_application(entry, entries, transcript)
            yield from (Revisable(*message) for message in _messages(lines, transcript))
    if empty:
        raise Invalid(f"{name}: is empty")


def _of_application(entry: Entry, rest: Iterator[Entry], transcript: Transcript) -> Iterable[Entry]:
    value: dict[str, Any] = entry.value
    if "mapping" in value:
        return chatgpt.lines(entry, transcript)
    if "chat_messages" in value:
        return claude_ai.lines(entry, transcript)
    if sharegpt.is_sharegpt(value):
        return sharegpt.lines(entry, transcript)
    if claude_code.is_claude_code(value):
        return claude_code.lines(chain([entry], rest), transcript)
    if codex.is_codex(value):
        return codex.lines(chain([entry], rest), transcript)
    raise Invalid(f"{entry.place}: {_UNKNOWN}")


def _messages(lines: Iterable[Entry], transcript: Transcript) -> Iterator[Entry]:
    for place, message in chain.from_iterable(map(transcript.messages, lines)):
        yield Entry(place, {"type": "new_message", **message})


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

"""Any file that can be imported, as the records that `POST /v1/import` takes."""

import gzip
import io
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import PurePath
from typing import BinaryIO, cast
from zipfile import BadZipFile

from foreword.contracts.formats import is_item
from foreword.errors import Invalid
from foreword.transfer.archives import in_archive
from foreword.transfer.files import Entry, read_objects
from foreword.transfer.formats import chatgpt, claude_ai, claude_code, codex, mem0, sharegpt, table
from foreword.transfer.sending import Revisable
from foreword.transfer.transcripts import Transcript

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_NESTED_ARCHIVES = 2
_ZIP, _GZIP, _ZSTD = b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"  # how such files start
_DAMAGED = (BadZipFile, gzip.BadGzipFile, zstd.ZstdError, zlib.error, EOFError, NotImplementedError)
_UNKNOWN = (
    "is not a message (with `role`), a conversation (with `messages`), a part of a ChatGPT, Claude.ai, "
    "Claude Code, Codex, ShareGPT or Mem0 file, or a line that follows the first of a Foreword export"
)

# Gives the records of an entry. One that reads a log also uses up the entries after it.
Reader = Callable[[Entry, Iterator[Entry], Transcript], Iterable[Entry]]


class _Foreign(Invalid):
    """Nothing in the file is in a known format."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


def read_records(file: BinaryIO, name: str, transcript: Transcript, depth: int = 0) -> Iterator[Entry]:
    buffered = io.BufferedReader(cast(io.RawIOBase, file))
    start = buffered.peek()
    if start.startswith((_ZIP, _GZIP, _ZSTD)):
        return _unpacked(buffered, start, name, transcript, depth)
    if _is_table(start, name.lower()):
        return _messages(table.lines(buffered, name, transcript), transcript)
    return _from_json(read_objects(buffered, name), name, transcript)


def of_known_files(files: Iterable[Iterator[Entry]], notes: set[str]) -> Iterator[Entry]:
    """The records of a folder's or an archive's files, among which programs keep files of their own."""
    refusal, any_known = None, False
    for records in files:
        try:
            yield from records
            any_known = True
        except _Foreign as foreign:
            refusal = refusal or foreign
            notes.add(f"{PurePath(foreign.name).name} holds nothing in a known format, and is not read")
    if refusal and not any_known:
        raise refusal


def _is_table(start: bytes, name: str) -> bool:
    if name.endswith((".json", ".jsonl", ".csv", ".tsv")):
        return name.endswith("sv")
    return start.removeprefix(BOM_UTF8).lstrip()[:1] not in (b"", b"{", b"[")


def _unpacked(file: BinaryIO, start: bytes, name: str, transcript: Transcript, depth: int) -> Iterator[Entry]:
    if depth == MOST_NESTED_ARCHIVES:
        raise Invalid(f"{name}: is inside too many archives: unpack it first")
    try:
        if start.startswith(_ZIP):
            members = in_archive(file, name, transcript.notes)
            files = (read_records(*member, transcript.for_next_file(), depth + 1) for member in members)
            yield from of_known_files(files, transcript.notes)
        else:
            inner = gzip.open(file) if start.startswith(_GZIP) else zstd.open(file)  # noqa: SIM115
            yield from read_records(cast(BinaryIO, inner), name, transcript, depth + 1)
    except _DAMAGED:
        raise Invalid(f"{name}: is a damaged archive, or one of a kind to unpack first") from None


def _from_json(entries: Iterator[Entry], name: str, transcript: Transcript) -> Iterator[Entry]:
    if (first := next(entries, None)) is None:
        raise _Foreign(f"{name}: is empty", name)
    if not _reader_of(first):
        known = next(filter(_reader_of, entries), None)
        if known is None:
            raise _Foreign(f"{first.place}: {_UNKNOWN}", name)
        if claude_code.is_claude_code(known.value):  # its logs open with ever new records of its own
            first = known
    for entry in chain([first], entries):
        if not (read := _reader_of(entry)):
            raise Invalid(f"{entry.place}: {_UNKNOWN}")
        yield from read(entry, entries, transcript)


def _reader_of(entry: Entry) -> Reader | None:
    value = entry.value
    if value.get("type") == "export":
        return lambda header, rest, _: _export(header, rest)
    if mem0.is_mem0(value):
        return lambda entry, _, transcript: mem0.memories(entry, transcript)
    if "role" in value or "messages" in value or is_item(value):
        return lambda entry, _, transcript: _messages([entry], transcript)
    if "mapping" in value:
        return _of_conversation(chatgpt.lines)
    if "chat_messages" in value:
        return _of_conversation(claude_ai.lines)
    if sharegpt.is_sharegpt(value):
        return _of_conversation(sharegpt.lines)
    if claude_code.is_claude_code(value):
        return _of_log(claude_code.lines)
    if codex.is_codex(value):
        return _of_log(codex.lines)
    return None


def _of_conversation(lines: Callable[[Entry, Transcript], Iterator[Entry]]) -> Reader:
    return lambda entry, _, transcript: _revisable(lines(entry, transcript), transcript)


def _of_log(lines: Callable[[Iterable[Entry], Transcript], Iterator[Entry]]) -> Reader:
    return lambda entry, rest, transcript: _revisable(lines(chain([entry], rest), transcript), transcript)


def _revisable(lines: Iterable[Entry], transcript: Transcript) -> Iterator[Entry]:
    return (Revisable(*message) for message in _messages(lines, transcript))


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

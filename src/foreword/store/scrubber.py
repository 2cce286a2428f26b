"""Clears the stale copies of rows that SQLite leaves inside its pages.

`secure_delete` zeroes a row where it stands. But a row that once moved, as pages split and merged, also left
a copy in the unallocated gap of its old page. Only a page that was written can have gained one, and the
write-ahead log lists those. So this program does all the checkpoints, and zeroes the gaps of the pages that
each one copies. It changes no byte that SQLite reads, so readers go on and a crash cannot damage a page.

A stamp beside the database notes the file's time after each checkpoint. If the time differs, something else
has written to the file, or this program was killed, and every page is swept, a slice at a time.

It is a process of its own, with only the standard library, because closing a file drops every lock that
the process's SQLite holds on it. For each scrub it reads how to end the log (RESTART or TRUNCATE), copies
what it can while writers go on, and says that it is ready. Once its parent has stopped writing and has sent
another line, it does the rest, and answers with the outcome or with an error's text.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

READY, CLEAN, MORE, BLOCKED = "ready", "clean", "more", "blocked"
SLICE = 8192  # pages that are swept while writers wait
PATIENCE_SECONDS = 0.25  # for readers of an older snapshot to finish
# Any other page starts with a page number, whose first byte is below 2, and so no b-tree's, up to this many.
MAX_PAGES = (2 << 24) - 1
_BTREE_HEADERS = {2: 12, 5: 12, 10: 8, 13: 8}  # sizes, by the page's first byte
_LOG_HEADER, _FRAME_HEADER = 32, 24


def sweep_from(file: Path) -> int:
    """The first page that may hold a stale copy which the log does not list, or 0 if there is none."""
    with suppress(OSError, ValueError):
        written, page = map(int, _stamp(file).read_bytes().split())
        if written == file.stat().st_mtime_ns:
            return page
    return 1


def _stamp(file: Path) -> Path:
    return file.with_name(f"{file.name}-scrubbed")


def _note(file: Path, page: int) -> None:
    """In place and at a fixed length, so that it needs no room on a full disk."""
    with os.fdopen(os.open(_stamp(file), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stamp:
        stamp.write(b"%24d %12d" % (file.stat().st_mtime_ns, page))


def gap_of(page: bytes) -> slice:
    """From the end of a b-tree page's cell pointers to its first cell. Any other page has none."""
    if header := _BTREE_HEADERS.get(page[0]):
        cells, content = struct.unpack_from(">HH", page, 3)
        start, end = header + 2 * cells, content or 65536
        # The pointers must agree, or the page is damaged and is left as it is.
        if (
            start < end <= len(page)
            and min(struct.unpack_from(f">{cells}H", page, header), default=end) >= end
        ):
            return slice(start, end)
    return slice(0, 0)


class Scrubber:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._pages = file.open("r+b", buffering=0)  # never closed, for the sake of the locks
        self._stuck_at: int | None = None  # the frame at which a reader last held up the copying

    def serve(self) -> None:
        while mode := sys.stdin.readline().strip():
            try:
                with closing(self._connect()) as reader, closing(self._connect()) as writer:
                    outcome = self._scrub(reader, writer, mode)
            except (sqlite3.Error, OSError) as error:
                outcome = str(error)
            print(outcome, flush=True)

    def _connect(self) -> sqlite3.Connection:
        uri = f"{self._file.as_uri()}?mode=rw"
        return sqlite3.connect(uri, timeout=PATIENCE_SECONDS, isolation_level=None, uri=True)

    def _scrub(self, reader: sqlite3.Connection, writer: sqlite3.Connection, mode: str) -> str:
        # While one of the two has a transaction, nobody starts the log afresh, which would lose its list.
        reader.execute("BEGIN")
        [(size, count, has_maps)] = reader.execute(
            "SELECT * FROM pragma_page_size, pragma_page_count, pragma_auto_vacuum"
        )
        if has_maps or count > MAX_PAGES:
            return "the file uses auto_vacuum, or has too many pages"
        first = sweep_from(self._file)
        _checkpoint(writer)
        print(READY, flush=True)
        sys.stdin.readline()

        try:
            writer.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return BLOCKED  # by another process's write
        reader.execute("ROLLBACK")
        if (frames := self._copy_whole_log(reader)) is None:
            _note(self._file, first)
            return BLOCKED
        # The log is all copied and nobody can add to it, so nothing else writes to the file now.
        if len(pages := self._logged_pages(frames, size)) > 2 * SLICE:
            pages, first = set(), 1
        if first:
            end = self._file.stat().st_size // size + 1
            pages.update(range(first, min(first + SLICE, end)))
            first = first + SLICE if first + SLICE < end else 0
        self._clear(sorted(pages), size)
        _note(self._file, first)
        writer.execute("ROLLBACK")
        if _checkpoint(writer, mode)[0]:
            return BLOCKED
        return MORE if sweep_from(self._file) else CLEAN

    def _copy_whole_log(self, connection: sqlite3.Connection) -> int | None:
        """Gives the number of its frames, or None if a reader still needs the older pages."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            busy, frames, copied = _checkpoint(connection)
            if not busy and frames == copied:
                self._stuck_at = None
                return frames
            if time.monotonic() > deadline and busy:
                raise sqlite3.OperationalError("another program is running a checkpoint")
            if time.monotonic() > deadline or copied == self._stuck_at:  # a long read is waited for once
                self._stuck_at = copied
                return None
            time.sleep(0.002)

    def _logged_pages(self, frames: int, size: int) -> set[int]:
        pages = set()
        with self._file.with_name(f"{self._file.name}-wal").open("rb", buffering=0) as log:
            for frame in range(frames):
                log.seek(_LOG_HEADER + frame * (_FRAME_HEADER + size))
                pages.add(int.from_bytes(log.read(4)))
        return pages

    def _clear(self, numbers: Iterable[int], size: int) -> None:
        for number in numbers:
            offset = self._pages.seek((number - 1) * size)
            page = self._pages.read(size)
            gap = gap_of(page) if len(page) == size else slice(0, 0)
            if page[gap] != (zeros := bytes(gap.stop - gap.start)):
                self._pages.seek(offset + gap.start)
                self._pages.write(zeros)
        os.fsync(self._pages.fileno())


def _checkpoint(connection: sqlite3.Connection, mode: str = "PASSIVE") -> tuple[int, int, int]:
    """Gives whether it was kept waiting in vain, the frames in the log, and how many of them are copied."""
    [(busy, frames, copied)] = connection.execute(f"PRAGMA wal_checkpoint({mode})")
    return busy, frames, copied


if __name__ == "__main__":
    Scrubber(Path(sys.argv[1])).serve()

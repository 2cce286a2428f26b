"""Which files of a folder or a zip archive hold its conversations."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import BinaryIO
from zipfile import ZipFile

from foreword.errors import Invalid

# Beside its conversations an export has the account's details and uploads, and an agent its indexes.
_BEST_FIRST = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"conversations(-\d+)?\.json|conversations.*\.zip",
        r".+\.jsonl(\.gz|\.zst)?",  # Codex compresses its older logs
        r".+\.(json|csv|tsv)",
    )
]
_ENCRYPTED = 1


def _chosen(paths: Sequence[str], container: str, notes: set[str]) -> list[str]:
    named = {path: name for path in paths if not (name := PurePosixPath(path).name).startswith(".")}
    for pattern in _BEST_FIRST:
        if found := sorted(path for path, name in named.items() if pattern.fullmatch(name)):
            if others := len(named) - len(found):
                notes.add(f"{others:,} of its {len(named):,} files are not read")
            return found
    raise Invalid(f"{container}: holds no JSON, JSON Lines or CSV file. Save a spreadsheet as CSV")


def in_folder(folder: Path, notes: set[str]) -> list[Path]:
    paths = [path.as_posix() for path in folder.rglob("*") if path.is_file() and path.stat().st_size]
    return [Path(path) for path in _chosen(paths, str(folder), notes)]


def in_archive(file: BinaryIO, name: str, notes: set[str]) -> Iterator[tuple[BinaryIO, str]]:
    """Each chosen member, open, with its name."""
    with ExitStack() as opened:
        if not file.seekable():  # an archive's table of contents is at its end
            shutil.copyfileobj(file, copy := opened.enter_context(TemporaryFile()))
            file = copy
        archive = opened.enter_context(ZipFile(file))
        for path in _chosen([each.filename for each in archive.infolist() if each.file_size], name, notes):
            if archive.getinfo(path).flag_bits & _ENCRYPTED:
                raise Invalid(f"{name}: has a password: unpack it first")
            with archive.open(path) as member:
                yield member, f"{name}/{path}"  # type: ignore[misc]

"""A folder for a copy of the store, which is removed however the process ends."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = ".foreword-partial-"
# Its input ends when this process does, even by SIGKILL.
_REMOVER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Also removes those that a power cut left in `parent`, which are the ones that nobody has locked."""
    for lock in parent.glob(f"{PREFIX}*/lock"):
        with suppress(OSError), FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    command = [sys.executable, "-I", "-S", "-c", _REMOVER, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True), FileLock(folder / "lock"):
        yield folder

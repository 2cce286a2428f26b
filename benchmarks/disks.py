"""A small ext4 disk in a file, to fill. It takes Linux and root."""

import errno
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def small_disk(megabytes):
    with tempfile.TemporaryDirectory(prefix="foreword-disk-") as folder:
        Path(folder).chmod(0o755)
        image, disk = Path(folder) / "image", Path(folder) / "disk"
        disk.mkdir()
        subprocess.run(["mkfs.ext4", "-q", "-m0", image, f"{megabytes}M"], check=True, capture_output=True)
        subprocess.run(["mount", "-o", "loop", image, disk], check=True)
        try:
            yield disk
        finally:
            subprocess.run(["umount", disk], check=True)


@contextmanager
def filled(disk):
    with tempfile.TemporaryFile(dir=disk) as filler:
        for size in (16 << 20, 4096):
            try:
                while True:
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, size)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        yield

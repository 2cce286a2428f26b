"""Leaving room on the disk, so that what fills it is refused while reads and erasures still work."""

import shutil
from pathlib import Path

from foreword.errors import DiskFull

RESERVE = 16 << 20  # for SQLite's log and for the index, which need room even to delete


def spare_bytes(folder: Path) -> int:
    """Free space beyond the reserve. It is negative once the reserve is in use."""
    return shutil.disk_usage(folder).free - RESERVE


def require_room(folder: Path, size: int, purpose: str) -> None:
    if (spare := spare_bytes(folder)) < size:
        raise DiskFull(
            f"the disk of {folder} is too full for {purpose}: "
            f"it needs {(size + RESERVE) / 1e6:,.0f} MB free, and has {(spare + RESERVE) / 1e6:,.0f} MB"
        )

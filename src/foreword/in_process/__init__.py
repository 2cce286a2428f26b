"""The whole service inside the caller's process, for `Foreword(data=...)`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from foreword.startup import few_collections

if TYPE_CHECKING:
    from foreword.in_process.service import InProcess

_opening = threading.Lock()  # the collector's setting is the whole process's


def open_folder(data: Path) -> "InProcess":
    with _opening, few_collections():
        from foreword.in_process.service import InProcess

        return InProcess(data)

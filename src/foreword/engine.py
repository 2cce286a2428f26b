"""The resources that every stage shares. HTTP, the CLI and the tasks all hand this to the same functions."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select

from foreword.errors import DiskFull, Unavailable
from foreword.index.embedder import Embedder
from foreword.index.model import model_files, with_stored_model
from foreword.index.points import refill
from foreword.index.protocol import Index
from foreword.index.recent import Recent
from foreword.settings import Settings
from foreword.store.opening import INDEX_FOLDER, hold_folder, open_database
from foreword.store.rows import SpaceRow
from foreword.store.spaces import is_empty, note_space, require_space
from foreword.store.sql import fetch
from foreword.store.tables import spaces
from foreword.store.uses import UseLog
from foreword.traces.switch import exporting
from foreword.traffic import Traffic

Clock = Callable[[], datetime]
RECENT_SIGNATURES = 20_000  # of about 1.5 KB each


def wall_clock() -> datetime:
    return datetime.now(UTC)


def _load_model(model: str, meanwhile: Callable[[], object] | None) -> Embedder:
    if meanwhile is None:
        return Embedder(model)
    model_files(model)  # any download runs here, where it can be interrupted
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(Embedder, model)
        meanwhile()
    return loading.result()


class Engine(ExitStack):
    """Open from construction until `close`, or the end of a `with`.

    With `reindexing`, it takes a model that the store has no vectors for yet, and a folder that is held.
    It calls `meanwhile` as the model loads, which leaves the interpreter free.
    """

    def __init__(
        self,
        settings: Settings,
        clock: Clock = wall_clock,
        *,
        reindexing: bool = False,
        meanwhile: Callable[[], object] | None = None,
    ) -> None:
        super().__init__()
        self.clock = clock
        self.traffic = Traffic()
        self.signatures = Recent[dict[int, bytes]](RECENT_SIGNATURES, len)
        with ExitStack() as opened:
            opened.enter_context(exporting())
            self.holds_folder = not settings.fleet and hold_folder(settings, opened)
            if not (settings.fleet or self.holds_folder or reindexing):
                raise Unavailable(f"the data folder {settings.data} is held by another Foreword process")
            self.db = open_database(settings, holds_folder=self.holds_folder)
            opened.callback(self.db.close)
            self.settings = with_stored_model(settings, self.db)
            self.embedder = _load_model(self.settings.embedding_model, meanwhile)
            self.space = self.embedder.space
            self._claim_space(reindexing)
            self._others: dict[str, Index] = {}
            if settings.fleet:
                self.index = self._connect(self.space, self.embedder.size)
            elif self.holds_folder:
                self.index = self._open_folder(settings.data / INDEX_FOLDER, fill=not reindexing)
            else:  # only the signatures are kept, and the next start fills its own folder from them
                self.index = self._open_folder(Path(opened.enter_context(TemporaryDirectory())), fill=False)
            opened.callback(self.index.close)
            self.uses = UseLog(self.db)
            opened.callback(self.uses.flush)
            self.push(opened.pop_all())

    def note_space(self, **state: bool | datetime) -> None:
        with self.db.write(durable=False) as connection:
            note_space(connection, self.space, self.settings.embedding_model, self.embedder.size, **state)

    def other_indexes(self) -> dict[str, Index]:
        """By space. A fleet has them while it changes its model; a data folder keeps only one index."""
        if not self.settings.fleet:
            return {}
        with self.db.read() as connection:
            others = fetch(connection, SpaceRow, select(spaces).where(spaces.c.space != self.space))
        for row in others:
            if row.space not in self._others:
                self._others[row.space] = self.enter_context(closing(self._connect(row.space, row.size)))
        return {row.space: self._others[row.space] for row in others}

    def _claim_space(self, reindexing: bool) -> None:
        with self.db.read() as connection:
            if not reindexing:
                require_space(connection, self.space, self.settings.embedding_model)
            state = {"ready": True} if is_empty(connection) else {}
        self.note_space(**state)

    def _connect(self, space: str, size: int) -> Index:
        # Each client takes long to import, and a process needs only one.
        from foreword.index.server import open_collection

        return open_collection(self.settings, space, size)

    def _open_folder(self, indexes: Path, fill: bool) -> Index:
        from foreword.index.edge import EdgeIndex

        index = EdgeIndex(indexes / self.space, self.embedder.size)
        for other in set(indexes.iterdir()) - {indexes / self.space}:
            shutil.rmtree(other, ignore_errors=True)  # erasures would miss it, and SQL can fill it again
        after: int | None = -1 if fill and not index.intact else None
        with suppress(DiskFull):  # the audit has the rest copied once there is room
            while after is not None:
                after = refill(self.db, index, self.space, after)
        return index

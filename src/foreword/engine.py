"""The resources that every stage shares. HTTP, the CLI and the tasks all hand this to the same functions."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from foreword.errors import Unavailable
from foreword.index.embedder import Embedder
from foreword.index.points import refill
from foreword.index.protocol import Index
from foreword.settings import Settings
from foreword.store.database import open_database
from foreword.store.spaces import claim_space
from foreword.store.uses import UseLog

Clock = Callable[[], datetime]


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Engine(ExitStack):
    """Open from construction until `close`, or the end of a `with`."""

    def __init__(self, settings: Settings, clock: Clock = wall_clock, *, reindexing: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self.clock = clock
        with ExitStack() as opened:
            if not settings.fleet:
                opened.callback(_hold_folder(settings).release)
            self.db = open_database(settings)
            opened.callback(self.db.close)
            self.embedder = Embedder(settings.embedding_model)
            self.space = self.embedder.fingerprint
            with self.db.write() as connection:
                claim_space(connection, self.space, settings.embedding_model, self.embedder.size, reindexing)
            self.index = self._open_index()
            opened.callback(self.index.close)
            self.uses = UseLog(self.db)
            opened.callback(self.uses.flush)
            self.push(opened.pop_all())

    def _open_index(self) -> Index:
        # Each client takes long to import, and a process needs only one.
        if self.settings.qdrant_url:
            from foreword.index.server import ServerIndex

            key = self.settings.qdrant_api_key and self.settings.qdrant_api_key.get_secret_value()
            return ServerIndex(
                self.settings.qdrant_url, key or None, f"foreword_{self.space}", self.embedder.size
            )
        from foreword.index.edge import EdgeIndex

        index = EdgeIndex(self.settings.data / "index" / self.space, self.embedder.size)
        after: int | None = None if index.intact else -1
        while after is not None:
            after = refill(self.db, index, self.space, after)
        return index


def _hold_folder(settings: Settings) -> FileLock:
    lock = FileLock(settings.data / "lock", thread_local=False)
    try:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise Unavailable(f"the data folder {settings.data} is held by another Foreword process") from None
    except OSError as error:
        raise Unavailable(f"the data folder {settings.data} cannot be used: {error.strerror}") from None
    return lock

"""Connections and transactions. `sqlite.py` and `postgresql.py` hold what differs between the two."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from datetime import timedelta
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from foreword.errors import StoreUnavailable
from foreword.store.rows import Lane

QUEUED = "queued"  # where a connection lists the lanes that its transaction added work to
UNREACHABLE = (OperationalError, PoolTimeout, StoreUnavailable)
UPGRADED = "a newer Foreword has upgraded the store, so this process may no longer write: upgrade it too"


def cause_of(error: DBAPIError) -> str:
    """The driver's first line. Later ones may quote a row."""
    return " ".join(str(error.orig).partition("\n")[0].split())


class Database(ABC):
    def __init__(self, url: URL, **options: Any) -> None:
        # Parameters hold users' text, so they stay out of errors.
        self.pool = create_engine(url, hide_parameters=True, pool_use_lifo=True, **options)
        self.on_queued: Callable[[list[Lane]], None] = lambda queued: None
        self.damaged = False  # once a statement or `check` has met damage
        event.listen(self.pool, "handle_error", self._explain)

    def read(self) -> Connection:
        """A connection, to use in `with`, on which each statement sees the latest commit."""
        return self.pool.connect()

    @contextmanager
    def write(self, *, durable: bool = True, later: ExitStack | None = None) -> Iterator[Connection]:
        """A transaction. One that is not durable survives a crash, but perhaps not a power cut.

        Workers hear of the work that it queued when it commits, or else when `later` closes.
        """
        with self._begin(durable) as connection:
            queued = connection.info[QUEUED] = list[Lane]()
            yield connection
        if queued and later is not None:
            later.callback(self.on_queued, queued)
        elif queued:
            self.on_queued(queued)

    def without_deadlines(self) -> AbstractContextManager[None]:
        """For a command whose statements take as long as the store is large."""
        return nullcontext()

    @abstractmethod
    def upgrading(self) -> AbstractContextManager[Connection]:
        """The transaction of an upgrade, which only one process has at a time."""

    @abstractmethod
    def unfence(self, connection: Connection) -> None:
        """Take down the previous revision's fence, once its writers have finished."""

    @abstractmethod
    def fence(self, connection: Connection) -> None:
        """Have the database itself refuse every write of a Foreword that is at another revision."""

    def check(self) -> str:
        """Look for damage. Gives what was checked, or raises `StoreUnavailable`."""
        return "left to the database server"

    def scrub(self) -> timedelta | None:
        """Remove deleted text from the database's files. If some may remain, gives when to call again."""
        return None

    def needs_scrub(self) -> bool:
        """Whether the files may hold deleted text that no queued work would remove."""
        return False

    def close(self) -> None:
        self.pool.dispose()

    @abstractmethod
    def _begin(self, durable: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _explain(self, context: ExceptionContext) -> None:
        """Raise a `StoreUnavailable` in place of a driver's error whose cause an operator can remove."""

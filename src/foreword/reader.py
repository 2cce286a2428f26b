"""The heads for an engine's embedding model: shipped, or fitted once by a worker and kept in the store."""

import logging
import threading
from contextlib import suppress
from importlib.resources import files

from sqlalchemy import Connection, select

from foreword.engine import Engine
from foreword.errors import EmbeddingFailed
from foreword.language.heads import Heads, Reader, Reading
from foreword.language.training import fit_heads
from foreword.store.tables import spaces

_FITTED = files("foreword.language") / "fitted"
_heads: dict[str, Heads] = {}  # by space, on which alone they depend
_fitting = threading.Lock()

log = logging.getLogger(__name__)


def ready_reader(engine: Engine, connection: Connection) -> Reader | None:
    """For requests, which cannot wait for heads to be fitted."""
    space = engine.space
    if space not in _heads:
        shipped = _FITTED / f"{space}.npz"
        fitted_here = select(spaces.c.heads).where(spaces.c.space == space)
        stored = shipped.read_bytes() if shipped.is_file() else connection.scalar(fitted_here)
        if stored is None:
            return None
        _heads[space] = Heads.from_bytes(stored)
    return Reader(engine.embedder, _heads[space])


def fitted_reader(engine: Engine) -> Reader:
    """For workers. Call it outside any transaction: fitting embeds every shipped example."""
    with _fitting:
        with engine.db.read() as connection:
            if reader := ready_reader(engine, connection):
                return reader
        log.info("fitting heads for the embedding model")
        shipped = min(_FITTED.iterdir(), key=lambda file: file.name)
        fitted = fit_heads(engine.embedder, Heads.from_bytes(shipped.read_bytes()).link).to_bytes()
        with engine.db.write() as connection:
            connection.execute(spaces.update().where(spaces.c.space == engine.space).values(heads=fitted))
        _heads[engine.space] = Heads.from_bytes(fitted)
    return Reader(engine.embedder, _heads[engine.space])


def read_if_ready(engine: Engine, text: str) -> Reading | None:
    """For a write, before it takes its lock. Without a reading, the link job makes one."""
    with engine.db.read() as connection:
        reader = ready_reader(engine, connection)
    with suppress(EmbeddingFailed):
        return reader.read(text) if reader else None
    return None

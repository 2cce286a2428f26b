"""Whether a process with these settings could run. No check writes, and none repeats a URL."""

import os
from collections.abc import Callable
from contextlib import closing

import redis
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError
from typing_extensions import TypedDict

from foreword.errors import ForewordError, Unavailable
from foreword.index.embedder import Embedder, space_of
from foreword.settings import Settings
from foreword.store.database import SQLITE_FILE, Database, PostgreSQL, SQLite, cause_of, migrations
from foreword.store.spaces import require_space

TIMEOUT_SECONDS = 5
OLDEST_QDRANT = (1, 19)  # the first to weight keywords by one owner's statistics


class Finding(TypedDict):
    check: str
    ok: bool
    detail: str


def diagnose(settings: Settings) -> list[Finding]:
    findings: list[Finding] = []

    def passes(check: str, run: Callable[[], str]) -> bool:
        try:
            ok, detail = True, run()
        except ForewordError as error:
            ok, detail = False, str(error)
        except DBAPIError as error:
            ok, detail = False, cause_of(error)
        findings.append(Finding(check=check, ok=ok, detail=detail))
        return ok

    has_model = passes("model", lambda: _model(settings))
    if settings.fleet:
        passes("redis", lambda: _redis(settings))
        passes("qdrant", lambda: _qdrant(settings))
    elif not passes("folder", lambda: _folder(settings)):
        return findings
    url = settings.database_url
    with closing(PostgreSQL(url) if url else SQLite(settings.data / SQLITE_FILE)) as database:
        reached = passes("database", lambda: _database(database))
        if reached and passes("schema", lambda: _schema(database)) and has_model:
            passes("vectors", lambda: _vectors(database, settings))
    return findings


def _model(settings: Settings) -> str:
    return f"{settings.embedding_model}, {Embedder(settings.embedding_model).size} dimensions"


def _folder(settings: Settings) -> str:
    if not os.access(settings.data / SQLITE_FILE, os.R_OK | os.W_OK):
        raise Unavailable(
            f"{settings.data} holds no store that this user can write: `foreword serve` makes one"
        )
    return str(settings.data)


def _redis(settings: Settings) -> str:
    try:
        with redis.Redis.from_url(settings.redis_url or "", socket_timeout=TIMEOUT_SECONDS) as client:
            return f"Redis {client.info('server')['redis_version']}"
    except redis.AuthenticationError:
        raise Unavailable("Redis refuses the password in FOREWORD_REDIS_URL") from None
    except (redis.RedisError, ValueError):
        raise Unavailable("Redis cannot be reached at FOREWORD_REDIS_URL") from None


def _qdrant(settings: Settings) -> str:
    from foreword.index.server import open_collection

    with closing(open_collection(settings, "none", 0)) as index:
        index.count()  # unlike the version, this needs the key
        version = index.server_version()
    if tuple(map(int, version.split(".")[:2])) < OLDEST_QDRANT:
        raise Unavailable(f"Qdrant {version} is too old: Foreword needs 1.19 or later")
    return f"Qdrant {version}"


def _database(database: Database) -> str:
    with database.read() as connection:
        version = ".".join(map(str, connection.dialect.server_version_info or ()))
    return f"{type(database).__name__} {version}"


def _schema(database: Database) -> str:
    wanted = ScriptDirectory.from_config(migrations()).get_current_head()
    with database.read() as connection:
        found = MigrationContext.configure(connection).get_current_revision()
    if found != wanted:
        raise Unavailable(
            f"the store is at revision {found or 'none'} and this Foreword at {wanted}: "
            "`foreword serve` migrates an older store"
        )
    return f"revision {found}"


def _vectors(database: Database, settings: Settings) -> str:
    with database.read() as connection:
        require_space(connection, space_of(settings.embedding_model), settings.embedding_model)
    return "the stored vectors are of this model"

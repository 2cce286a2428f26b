"""Whether a process with these settings could run. No check writes, and none repeats a URL."""

import os
import ssl
from collections.abc import Callable
from contextlib import closing

import redis
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from typing_extensions import TypedDict

from foreword.errors import ForewordError, Unavailable
from foreword.index.embedder import Embedder
from foreword.index.model import space_of, with_stored_model
from foreword.settings import DEFAULT_MODEL, Settings, verified
from foreword.store.database import Database, cause_of
from foreword.store.disk import require_room, spare_bytes
from foreword.store.migrations import latest_revision
from foreword.store.opening import INDEX_FOLDER, SQLITE_FILE, connect, refuse_lost_file
from foreword.store.spaces import require_space
from foreword.store.tables import memories
from foreword.store.upgrade import revision_of
from foreword.text.languages import SAMPLE, multilingual_advice

TIMEOUT_SECONDS = 5
OLDEST_QDRANT = (1, 19)  # the first to weight keywords by one owner's statistics


class _Advice(str):
    """The detail of a check that advises."""


class Finding(TypedDict):
    check: str
    ok: bool
    advises: bool  # it passed, and yet says what to change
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
        findings.append(Finding(check=check, ok=ok, advises=isinstance(detail, _Advice), detail=detail))
        return ok

    if settings.fleet:
        passes("redis", lambda: _redis(settings))
        passes("qdrant", lambda: _qdrant(settings))
    if not (settings.fleet or passes("folder", lambda: _folder(settings))):
        passes("model", lambda: _model(settings))
        return findings
    with closing(connect(settings)) as database:
        opens = passes("database", lambda: _database(database))
        opens = opens and passes("schema", lambda: _schema(database))
        if not settings.fleet:
            opens = opens and passes("pages", database.check)
        if passes("model", lambda: _model(settings, database if opens else None)) and opens:
            passes("vectors", lambda: _vectors(database, settings))
            passes("language", lambda: _language(database, settings))
    if not settings.fleet:
        passes("disk", lambda: _disk(settings))
        passes("index", lambda: _index(settings))
    return findings


def _model(settings: Settings, database: Database | None = None) -> str:
    settings = with_stored_model(settings, database) if database else settings
    return f"{settings.embedding_model}, {Embedder(settings.embedding_model).size} dimensions"


def _folder(settings: Settings) -> str:
    refuse_lost_file(settings.data)
    if not os.access(settings.data / SQLITE_FILE, os.R_OK | os.W_OK):
        raise Unavailable(
            f"{settings.data} holds no store that this user can write: `foreword serve` makes one"
        )
    return str(settings.data)


def _disk(settings: Settings) -> str:
    require_room(settings.data, 0, "the store to grow")
    return f"{spare_bytes(settings.data) / 1e6:,.0f} MB to spare"


def _redis(settings: Settings) -> str:
    try:
        with redis.Redis.from_url(
            verified(settings.redis_url or ""), socket_timeout=TIMEOUT_SECONDS
        ) as client:
            return f"Redis {client.info('server')['redis_version']}"
    except redis.AuthenticationError:
        raise Unavailable("Redis refuses the password in FOREWORD_REDIS_URL") from None
    except (redis.RedisError, ValueError) as error:
        if isinstance(refusal := error.__context__, ssl.SSLCertVerificationError):
            raise Unavailable(f"Redis's certificate is not trusted: {refusal.verify_message}") from None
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
    with database.read() as connection:
        found = revision_of(connection)
    if found != latest_revision():
        raise Unavailable(
            f"the store is at revision {found or 'none'} and this Foreword at {latest_revision()}: "
            "`foreword serve` upgrades an older store"
        )
    return f"revision {found}"


def _index(settings: Settings) -> str:
    from foreword.index.edge import is_damaged

    if any(map(is_damaged, settings.data.glob(f"{INDEX_FOLDER}/*"))):
        raise Unavailable("the index's files are damaged: the next start makes them again from the database")
    return "no damage found"


def _vectors(database: Database, settings: Settings) -> str:
    model = with_stored_model(settings, database).embedding_model
    with database.read() as connection:
        require_space(connection, space_of(model), model)
    return "the stored vectors are of this model"


def _language(database: Database, settings: Settings) -> str:
    """Advice, and never a failure: the service runs, and keywords work in any language."""
    if with_stored_model(settings, database).embedding_model != DEFAULT_MODEL:
        return "not checked, as the model is not the default"
    said = select(memories.c.text).where(memories.c.role.in_(("user", "app")))
    with database.read() as connection:
        texts = connection.scalars(said.order_by(memories.c.key.desc()).limit(SAMPLE)).all()
    return _Advice(advice) if (advice := multilingual_advice(texts)) else "the latest text suits the model"

"""A whole service in this process: real HTTP, database, index, model and workers, on a movable clock."""

import atexit
import json
import shutil
import subprocess
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from unittest import mock

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from foreword.api.server import listen, make_server
from foreword.engine import Engine
from foreword.index.embedder import Embedder
from foreword.queue.turns import is_due
from foreword.settings import Settings
from foreword.store.access import create_key
from foreword.store.opening import INDEX_FOLDER, SQLITE_FILE, open_database
from foreword.store.tables import metadata, work
from foreword.store.users import Access
from foreword.store.work import LANES
from foreword.workers.embedded import run_workers
from foreword.workers.lanes import serve
from foreword.workers.ticks import fire_due
from tests.services import eventually
from tests.standins.anthropic import API_KEY

KEY = "test-key"
# For a test of `service` or `start` that has no SQL of its own to try on PostgreSQL.
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@cache
def load_model_once(model):
    """The real model, which remembers its latest passes: tests say the same things over and over."""
    embedder = Embedder(model)
    run = lru_cache(8192)(lambda opening, tokens: Embedder._run(embedder, list(opening), list(tokens)))
    embedder._run = lambda opening, tokens: run(tuple(opening), tuple(tokens))
    return embedder


class _Compiled(dict):
    """SQLAlchemy's compiled statements, kept by the dialect's name so that they outlive an engine."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


_COMPILED = _Compiled()


@cache
def _empty_store():
    """Copying it takes less than migrating."""
    folder = tempfile.TemporaryDirectory(prefix="foreword-store-")
    atexit.register(folder.cleanup)
    open_database(Settings(data=folder.name)).close()
    return folder.name


def using(claude, **settings):
    """Settings that send model work to the stand-in."""
    return {"llm": "claude", "anthropic_api_key": API_KEY, "anthropic_base_url": claude.url, **settings}


def settings_of(data, database_url=None):
    """Of a store on either database, without the rest of a fleet."""
    return Settings(data=data).model_copy(update={"database_url": database_url})


def prompt_text(context):
    return json.dumps(context["request"], ensure_ascii=False)


class Service:
    def __init__(
        self, data, database_url=None, *, workers=True, schedule=False, ahead=timedelta(), **settings
    ):
        """The schedule is off by default, or a test would meet its jobs at some times of day."""
        self.data, self.ahead = data, ahead
        self._fire_due = fire_due if schedule else lambda engine: None
        chosen = Settings(**{"data": data, "api_key": KEY, "retry_seconds": 0.01, **settings})
        if not (database_url or any((chosen.data / name).exists() for name in (SQLITE_FILE, INDEX_FOLDER))):
            shutil.copytree(_empty_store(), data, dirs_exist_ok=True)
        # Users pair PostgreSQL with a fleet. Here it gets the embedded workers and index, to be quick.
        with mock.patch("foreword.engine.Embedder", load_model_once):
            self.engine = Engine(chosen.model_copy(update={"database_url": database_url}), self.now)
        self.engine.db.pool.update_execution_options(compiled_cache=_COMPILED)
        if workers:
            self.start_workers()
        listener = listen("127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = make_server(self.engine)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        headers = {"Authorization": f"Bearer {KEY}"}
        self.http = httpx2.Client(
            base_url=self.url, headers=headers, timeout=60, verify=False, trust_env=False
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.http.close()
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()
        self.engine.close()

    def start_workers(self):
        with mock.patch("foreword.workers.embedded.fire_due", self._fire_due):
            run_workers(self.engine)

    def work_here(self, *skipped_jobs):
        """Without workers, do the work that is due in this thread, so that it falls at a chosen moment."""
        while True:
            with self.engine.db.write(durable=False) as connection:
                connection.execute(work.delete().where(work.c.job.in_(skipped_jobs)))
                due = [lane for lane in LANES if is_due(connection, lane, self.now())]
            if not due:
                return
            for lane in due:
                serve(lane, self.engine)

    def now(self):
        return datetime.now(UTC) + self.ahead

    def advance(self, **duration):
        self.settle()
        self.engine.uses.flush()
        self.ahead += timedelta(**duration)

    def bare_key(self, tenant, user=None, read_only=False, **reach):
        with self.engine.db.write() as connection:
            return create_key(connection, Access(tenant, user, read_only, **reach), "test", self.now())[1]

    def key(self, *whose, **reach):
        """Headers that carry a new key."""
        return {"Authorization": f"Bearer {self.bare_key(*whose, **reach)}"}

    def call(self, method, path, **options):
        response = self.http.request(method, f"/v1/{path}", **options)
        assert response.is_success, f"{response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, path, **params):
        return self.call("GET", path, params=params)

    def post(self, path, **body):
        return self.call("POST", path, json=body)

    def say(self, *messages, user="ada", session="s1", scope=None, **fields):
        """Each message is a dict, or the content of a user's turn. Gives their ids."""
        turns = [fields | (m if isinstance(m, dict) else {"content": m}) for m in messages]
        turns = [{"role": "user"} | turn for turn in turns]
        return self.post("messages", user_id=user, session_id=session, scope=scope, messages=turns)["ids"]

    def remember(self, text, user="ada", **fields):
        return self.post("memories", user_id=user, text=text, **fields)

    def search(self, query, user="ada", **fields):
        return self.post("search", user_id=user, query=query, **fields)["results"]

    def context(self, user="ada", session="s1", **fields):
        return self.post("context", user_id=user, session_id=session, **fields)

    def ask(self, content, session, user="ada", **fields):
        self.say(content, user=user, session=session)
        return self.context(user, session, **fields)

    def memories(self, user="ada", **filters):
        return self.get("memories", user_id=user, limit=1000, **filters)["results"]

    def work_left(self):
        """For each piece of work, whether it has failed."""
        with self.engine.db.read() as connection:
            return connection.scalars(select(work.c.failed)).all()

    def settle(self, failed=0):
        """Wait until no work is pending, in any tenant."""

        def failures():
            left = self.work_left()
            return all(left) and [len(left)]

        assert eventually(failures, "the work to be done") == [failed], self.get("failures")

    def run(self, job):
        self.post(f"jobs/{job}")
        self.settle()

    def pin_nothing(self):
        """So that a statement reaches a prompt only by being recalled."""
        self.call("PATCH", "policy", json={"pinned_tokens": 0})

    def stores(self, text):
        """Whether any row, or any file in the data folder, holds the text once the work has settled."""
        self.settle()
        with self.engine.db.read() as connection:
            if any(
                text in repr(tuple(row))
                for t in metadata.sorted_tables
                for row in connection.execute(t.select())
            ):
                return True
        # Another process reads the files, since closing one here would drop SQLite's locks on it.
        return subprocess.run(["grep", "-rqF", text, self.data]).returncode == 0

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        lines = [line for line in self.http.get("/metrics").text.splitlines() if line.startswith(name)]
        samples = [s for family in text_string_to_metric_families("\n".join(lines)) for s in family.samples]
        matching = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        assert matching, f"no sample of {name} has {labels}"
        return sum(matching)


def blocks(request):
    """A request in cache order, one JSON text a block, without its breakpoints."""
    zones = [(zone, request.get(zone, [])) for zone in ("tools", "system")]
    zones += [(turn["role"], turn["content"]) for turn in request["messages"]]
    bare = (
        (zone, {k: v for k, v in b.items() if k != "cache_control"}) for zone, listed in zones for b in listed
    )
    return [json.dumps(block) for block in bare]


def extends(later, earlier):
    before = blocks(earlier["request"])
    return blocks(later["request"])[: len(before)] == before


def chatter(count, size=1000, start=0):
    """Alternating turns of about `size` characters, each starting with its number."""
    roles = ("user", "assistant")
    return [
        {
            "role": roles[n % 2],
            "content": f"Turn {n} here. " + "and so the talk wanders on and on " * (size // 34),
        }
        for n in range(start, start + count)
    ]

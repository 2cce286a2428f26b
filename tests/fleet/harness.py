"""A whole fleet: real PostgreSQL, Redis, API, worker and beat processes, and the Qdrant stand-in."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import psycopg

from tests.harness import KEY, Service
from tests.services import Postgres, Redis, eventually, free_port
from tests.standins.qdrant import QdrantStandIn


class Process:
    """`python -m ARGUMENTS` in a process group of its own. Restarts add to the same log."""

    def __init__(self, arguments, environment, log, ready):
        self.arguments, self.environment, self.log, self._ready = arguments, environment, log, ready
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self._offset = log.tell()
            self.popen = subprocess.Popen(
                [sys.executable, "-m", *self.arguments],
                env=self.environment,
                cwd=self.log.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_ready(self):
        """Like a supervisor, it starts again a process that found the database down."""
        exited, output = self.popen.poll() is not None, self.log.read_bytes()[self._offset :].decode()
        if exited and "the database cannot be opened" in output:
            self.start()
            return False
        assert not exited, f"{self.arguments} exited:\n{output}"
        return self._ready in output

    def wait_ready(self):
        eventually(self.is_ready, f"{self.arguments} to start", timeout=120)
        return self

    def kill(self):
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()

    def terminate(self):
        """Gives the exit status."""
        self.popen.terminate()
        return self.popen.wait(60)

    def records(self):
        return [json.loads(line) for line in self.log.read_text().splitlines() if line.startswith("{")]


class Fleet(Service):
    """Runs inside `with`, and has `Service`'s calls (`say`, `search`, `settle`, `metric`) but no engine.

    `settings` become `FOREWORD_*` variables. Pass `postgres` to use a server that already runs.
    """

    key = KEY

    def __init__(self, *, workers=1, beats=1, concurrency=1, postgres=None, **settings):
        self._counts, self._concurrency, self._settings = (workers, beats), concurrency, settings
        self.postgres = postgres
        self.processes, self.workers, self.beats = [], [], []

    def __enter__(self):
        with ExitStack() as running:
            self.folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="foreword-fleet-")))
            self.postgres = self.postgres or running.enter_context(Postgres())
            self.redis = running.enter_context(Redis())
            self.qdrant = running.enter_context(QdrantStandIn())
            self.settings = {
                "database_url": self.postgres.create_database(),
                "redis_url": self.redis.url,
                "qdrant_url": self.qdrant.url,
                "api_key": KEY,
                **self._settings,
            }
            running.callback(lambda: [process.kill() for process in self.processes])
            port = free_port()
            self.url = f"http://127.0.0.1:{port}"
            headers = {"Authorization": f"Bearer {KEY}"}
            self.http = running.enter_context(
                httpx2.Client(base_url=self.url, headers=headers, timeout=60, verify=False, trust_env=False)
            )
            self.api = self.spawn("foreword", "serve", f"--port={port}", ready="Foreword is at")
            for count, start in zip(self._counts, (self.start_worker, self.start_beat), strict=True):
                for _ in range(count):
                    start()
            for process in self.processes:
                process.wait_ready()
            self._running = running.pop_all()
        return self

    def stop(self):
        self._running.close()

    def settle(self, failed=0):
        eventually(lambda: not self.metric("foreword_job_backlog"), "the work to be done")
        assert self.metric("foreword_job_failed") == failed, self.get("failures")

    def environment(self, **settings):
        inherited = {n: v for n, v in os.environ.items() if not n.startswith(("FOREWORD_", "ANTHROPIC_"))}
        for name, value in (self.settings | settings).items():
            prefix = "" if name in ("anthropic_api_key", "anthropic_base_url") else "FOREWORD_"
            inherited[prefix + name.upper()] = str(value)
        return inherited

    def spawn(self, *arguments, ready, **settings):
        log = self.folder / f"{len(self.processes)}.log"
        self.processes.append(Process(arguments, self.environment(**settings), log, ready))
        return self.processes[-1]

    def start_worker(self, *options):
        arguments = ("foreword", "worker", f"--concurrency={self._concurrency}", *options)
        self.workers.append(self.spawn(*arguments, ready="a worker process is ready"))
        return self.workers[-1]

    def start_beat(self):
        self.beats.append(self.spawn("foreword", "beat", ready="beat is ready"))
        return self.beats[-1]

    def connect(self, **options):
        return psycopg.connect(self.settings["database_url"].replace("+psycopg", ""), **options)

    def sql(self, statement, *values):
        with self.connect() as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def work_left(self):
        return [failed for (failed,) in self.sql("SELECT failed FROM work")]

    def points(self):
        """In all collections."""
        answers = (
            httpx2.post(
                f"{self.qdrant.url}/collections/{name}/points/count", json={}, verify=False, trust_env=False
            )
            for name in list(self.qdrant.collections)
        )
        return sum(answer.json()["result"]["count"] for answer in answers if answer.is_success)

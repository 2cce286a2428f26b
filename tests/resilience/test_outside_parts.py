"""PgBouncer, Redis over TLS, a proxy in front of Qdrant, and the model hub."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from foreword.errors import Conflict, EmbeddingFailed, IndexUnavailable
from foreword.index.model import GRAPHS, model_files
from foreword.index.model_source import REVISIONS
from foreword.index.server import ServerIndex
from foreword.settings import DEFAULT_MODEL
from foreword.transfer.backup import back_up
from foreword.transfer.restore import restore
from tests.fleet.harness import Fleet
from tests.harness import Service, prompt_text
from tests.services import RedisOverTLS, eventually


@contextmanager
def answering(answer):
    """A loopback server. `answer` takes a path, and gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self.path)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_GET = do_POST = do_DELETE = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_turns_a_backup_and_a_restore_work_through_pgbouncer(tmp_path, pgbouncer):
    url = pgbouncer.create_database()
    with Service(tmp_path / "data", url) as service:

        def converse(user):
            service.say("I keep bees.", user=user)
            return [prompt_text(service.ask(f"Is it turn {n}?", "s1", user=user)) for n in range(10)]

        with ThreadPoolExecutor() as pool:
            assert all("bees" in prompts[-1] for prompts in pool.map(converse, "abcd"))
        service.settle()
        assert service.metric("foreword_job_runs_total", outcome="retry") == 0
        back_up(service.engine.db, tmp_path / "backup.db")
    settings = service.engine.settings
    with pytest.raises(Conflict, match="and wait"):
        restore(settings.model_copy(update={"lease_seconds": 600}), tmp_path / "backup.db", [], replace=True)
    brief = settings.model_copy(update={"lease_seconds": 0.001})
    assert restore(brief, tmp_path / "backup.db", [], replace=True)["messages"] == 44


def test_redis_over_tls_is_used_only_with_a_trusted_certificate_for_its_name(postgres, foreword):
    with RedisOverTLS() as redis:
        named, trust = f"rediss://localhost:{redis.tls_port}/0", f"?ssl_ca_certs={redis.certificate}"
        refused = [named, named + "?ssl_cert_reqs=typo", named.replace("localhost", "127.0.0.1") + trust]
        with Fleet(postgres=postgres, beats=0, redis_url=named + trust) as fleet:
            fleet.say("I keep bees.")
            fleet.settle()
            for url in refused:
                checked = json.loads(foreword("doctor", "--json", **fleet.settings | {"redis_url": url}).out)
                assert ["not trusted" in each["detail"] for each in checked if not each["ok"]] == [True]

            fleet.api.kill()
            fleet.api.environment = fleet.environment(redis_url=refused[0])
            fleet.api.start()
            worker = fleet.spawn("foreword", "worker", ready="Cannot connect", redis_url=refused[2])
            fleet.api.wait_ready()
            fleet.say("I keep ducks.")
            eventually(lambda: "the publisher will run again" in fleet.api.log.read_text(), "its refusal")
            assert "Cannot connect" in worker.wait_ready().log.read_text()


@pytest.mark.parametrize(
    ("status", "body"),
    [(404, b"<h1>Not Found</h1>"), (404, b'{"error": "no route"}'), (200, b"<h1>Sign in</h1>"), (200, b"{}")],
)
def test_a_proxy_that_answers_in_place_of_qdrant_is_an_outage(status, body):
    with answering(lambda _: (status, {}, body)) as url, closing(ServerIndex(url, None, "any", 4)) as index:
        for call in (lambda: index.delete([1]), lambda: index.delete_owner(1), index.count, index.drop):
            with pytest.raises(IndexUnavailable):
                call()


def test_a_qdrant_url_without_a_port_goes_to_its_schemes():
    with closing(ServerIndex("https://localhost", None, "any", 4)) as index:  # which connects to nothing yet
        assert index._client._client.rest_uri == "https://localhost"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A dict of each file's status. Its paths are noted under `asked`."""
    files = {"asked": [], "tokenizer.json": 200, GRAPHS[1]: 200}

    def answer(path):
        files["asked"].append(path)
        name = path.partition("/resolve/")[2].partition("/")[2]
        headers = {"X-Repo-Commit": REVISIONS[DEFAULT_MODEL], "ETag": f'"{len(name)}"'}
        if (status := files.get(name, 404)) == 404:
            headers["X-Error-Code"] = "EntryNotFound"
        return status, headers, name.encode()

    with answering(answer) as url:
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr("time.sleep", lambda _: None)  # between the client's retries
        yield files


def test_a_model_file_is_passed_over_only_if_the_hub_says_that_there_is_none(hub):
    hub[GRAPHS[0]] = 503
    with pytest.raises(EmbeddingFailed, match=f"cannot download {GRAPHS[0]}"):
        model_files(DEFAULT_MODEL)
    del hub[GRAPHS[0]]
    assert model_files(DEFAULT_MODEL)[1].read_text() == GRAPHS[1]
    assert {path.split("/")[4] for path in hub["asked"]} == {REVISIONS[DEFAULT_MODEL]}

    hub["asked"].clear()
    model_files(DEFAULT_MODEL)
    assert hub["asked"] == []


QUIET_START = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(3)
sys.addaudithook(watch)
from foreword import Foreword
with Foreword(data=sys.argv[1]) as client:
    client.call("POST", "search", body={"user_id": "ada", "query": "tea"})
print(*sys.modules)
"""


def test_a_start_sends_nothing_anywhere_and_loads_only_what_a_search_needs(tmp_path):
    Service(tmp_path).stop()
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    command = [sys.executable, "-c", QUIET_START, tmp_path]
    loaded = set(subprocess.check_output(command, env=environment, text=True).split())
    assert "foreword.traces.spans" in loaded and "foreword.api.routes" not in loaded
    assert not loaded & {"opentelemetry.sdk", "opentelemetry.exporter", "huggingface_hub.file_download"}
    assert not loaded & {"alembic", "anthropic", "bs4", "celery", "mcp", "psycopg", "pypdf", "qdrant_client"}

"""Real servers for tests, each on a free loopback port with a temporary folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import httpx2
import psycopg
import redis
from sqlalchemy import make_url

from foreword.store.postgresql import PostgreSQL
from foreword.store.upgrade import upgrade

# Below those that the system hands out, so that no connection takes one before its server does, or while that
# is stopped. Each process starts at a place of its own.
_PORTS = (10_000 + (os.getpid() * 200 + step) % 20_000 for step in count())


def free_port():
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port


def eventually(condition, what, timeout=60):
    """Poll `condition` and return its first truthy value."""
    started = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - started) > timeout:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(min(0.01 + waited / 10, 0.25))  # asking takes time from what is awaited
    return value


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if path := shutil.which(
        name, path=os.pathsep.join([*os.get_exec_path(), *map(str, debian), "/usr/sbin"])
    ):
        return path
    raise FileNotFoundError(f"{name} is not installed; scripts/setup installs it")


class _Server:
    """Runs inside a `with` block. `stop` and `start` keep the port and the folder."""

    user = None
    parent = None  # of its folder
    stop_signal = signal.SIGTERM
    not_ready: type[Exception]

    def __init__(self):
        self.port = free_port()
        self._process = None

    def __enter__(self):
        self.folder = Path(
            tempfile.mkdtemp(prefix=f"foreword-{type(self).__name__.lower()}-", dir=self.parent)
        )
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command(), cwd=self.folder, user=self.user, stdout=log, stderr=log
            )
        eventually(self._ready, f"{type(self).__name__} to start")

    def stop(self):
        if self._process:
            self._process.send_signal(self.stop_signal)
            self._process.wait()
            self._process = None

    def is_running(self):
        return self._process.poll() is None

    def restart(self):
        self.stop()
        self.start()

    def _prepare(self):
        """Fill the folder before the first start."""

    def _ready(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} exited:\n{(self.folder / 'log').read_text()}")
        try:
            self._ping()
        except self.not_ready:
            return False
        return True


class Postgres(_Server):
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    stop_signal = signal.SIGINT  # SIGTERM would wait for clients to leave
    not_ready = psycopg.OperationalError

    def __init__(self, *, fsync=False, parent=None):
        super().__init__()
        self.parent = parent
        self._options = [f"--fsync={fsync}", "--unix_socket_directories="]
        if not fsync:  # nor is anything else done for data that will not last
            self._options += ["--autovacuum=off", "--full_page_writes=off", "--jit=off"]

    @property
    def url(self):
        return self._url("postgres")

    def create_database(self, template="template1"):
        """Make an empty database and return its SQLAlchemy URL."""
        name = f"test_{uuid.uuid4().hex}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return self._url(name)

    def create_store(self):
        """The same, at the current schema. Copying it takes less than migrating."""
        return self.create_database(self._migrated)

    def drop_database(self, url):
        with self._connect() as connection:
            connection.execute(f"DROP DATABASE {make_url(url).database} WITH (FORCE)")

    @cached_property
    def _migrated(self):
        with closing(PostgreSQL(url := self.create_database())) as database:
            upgrade(database)
        return make_url(url).database

    @contextmanager
    def frozen(self):
        """The server and its own children stop, and their sockets stay open."""
        server = self._process.pid
        os.kill(server, signal.SIGSTOP)
        children = subprocess.run(
            ["pgrep", "-P", str(server)], capture_output=True, check=False
        ).stdout.split()

        def send(number):
            for id in (*map(int, children), server):
                with suppress(ProcessLookupError):
                    os.kill(id, number)

        try:
            send(signal.SIGSTOP)
            yield
        finally:
            send(signal.SIGCONT)

    def _url(self, database):
        return f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/{database}"

    def _connect(self):
        return psycopg.connect(host="127.0.0.1", port=self.port, user="postgres", autocommit=True)

    def _prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [_program("initdb"), *options, "data"],
            cwd=self.folder,
            user=self.user,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def _command(self):
        return [_program("postgres"), "-Ddata", "-h127.0.0.1", f"-p{self.port}", *self._options]

    def _ping(self):
        self._connect().close()


class PgBouncer(_Server):
    """In transaction mode, with few server connections, so that its clients share them."""

    user = Postgres.user
    not_ready = psycopg.OperationalError

    def __init__(self, postgres):
        super().__init__()
        self._postgres = postgres

    def create_database(self):
        return self._through(self._postgres.create_database())

    def _through(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def _prepare(self):
        (self.folder / "users").write_text('"postgres" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 5\n"
            "server_round_robin = 1\napplication_name_add_host = 1\n"
        )
        if self.user:
            shutil.chown(self.folder, self.user)

    def _command(self):
        return [_program("pgbouncer"), "pgbouncer.ini"]

    def _ping(self):
        psycopg.connect(self._through(self._postgres.url).replace("+psycopg", "")).close()


class Redis(_Server):
    """Saves nothing, so a restart loses its data."""

    not_ready = redis.ConnectionError

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def flush(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def _command(self):
        return [_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def _ping(self):
        with redis.Redis.from_url(self.url) as client:
            client.ping()


class RedisOverTLS(Redis):
    """Its TLS port has a self-signed certificate for `localhost`. Its plain port is for the test."""

    def __init__(self):
        super().__init__()
        self.tls_port = free_port()

    @property
    def certificate(self):
        return self.folder / "certificate.pem"

    def _prepare(self):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
        name = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        command = [_program("openssl"), "req", "-x509", *key, *name, "-out", self.certificate]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)

    def _command(self):
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", "key.pem"]
        return [*super()._command(), "--tls-port", str(self.tls_port), "--tls-auth-clients", "no", *files]


class Prometheus(_Server):
    not_ready = httpx2.HTTPError

    def __init__(self, config_text):
        super().__init__()
        self._config_text = config_text

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def _prepare(self):
        (self.folder / "prometheus.yml").write_text(self._config_text)

    def _command(self):
        return [
            _program("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]

    def _ping(self):
        httpx2.get(f"{self.url}/-/ready", trust_env=False).raise_for_status()

"""Real servers for tests, each on a free loopback port with a temporary folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import httpx2
import psycopg
import redis


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, what, timeout=30):
    """Poll `condition` and return its first truthy value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if path := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, debian)])):
        return path
    raise FileNotFoundError(f"{name} is not installed; scripts/test installs it")


class _Server:
    """Runs inside a `with` block. `stop` and `start` keep the port and the folder."""

    user = None
    stop_signal = signal.SIGTERM
    not_ready: type[Exception]

    def __init__(self):
        self.port = free_port()
        self._process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"foreword-{type(self).__name__.lower()}-"))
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

    @property
    def url(self):
        return self._url("postgres")

    def create_database(self):
        """Make an empty database and return its SQLAlchemy URL."""
        name = f"test_{uuid.uuid4().hex}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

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
        no_socket_file, no_fsync = "--unix_socket_directories=", "-F"
        return [_program("postgres"), "-Ddata", "-h127.0.0.1", f"-p{self.port}", no_fsync, no_socket_file]

    def _ping(self):
        self._connect().close()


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

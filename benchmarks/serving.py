"""A real `foreword serve` process, a thin HTTP connection to time it with, and transcripts to give it."""

import http.client
import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.services import eventually, free_port

KEY = "benchmark"
SESSION_MESSAGES = 50


class Server:
    def __init__(self, process, port):
        self.process = process
        self.environment = {"FOREWORD_URL": f"http://127.0.0.1:{port}", "FOREWORD_API_KEY": KEY}
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self._last_call = 0

    def call(self, path, body=None, method="POST"):
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        if time.monotonic() - self._last_call > 30:
            self._connection.close()  # the server may have closed its end
        self._last_call = time.monotonic()
        encoded = None if body is None else json.dumps(body).encode()
        self._connection.request("GET" if body is None else method, f"/v1/{path}", encoded, headers)
        response = self._connection.getresponse()
        reply = json.loads(response.read())
        assert response.status == 200, reply
        return reply

    def is_up(self):
        assert self.process.poll() is None, "the server has stopped"
        self._connection.close()
        try:
            return self.call("status")
        except ConnectionError:
            return None

    def wait(self, job=None):
        while True:
            status = self.call("status")
            assert not status["failed"], self.call("failures")
            if not (status["jobs"][job] if job else status)["pending"]:
                return
            time.sleep(0.05)

    def megabytes(self, field="VmHWM"):
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) // 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def command(self, *arguments):
        command = [sys.executable, "-m", "foreword", *map(str, arguments)]
        subprocess.run(command, env=os.environ | self.environment, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def serve(data):
    port = free_port()
    command = [sys.executable, "-m", "foreword", "serve", "--data", str(data), "--port", str(port)]
    with subprocess.Popen(
        command, env=os.environ | {"FOREWORD_API_KEY": KEY}, stderr=subprocess.DEVNULL
    ) as process:
        try:
            server = Server(process, port)
            eventually(server.is_up, "the server to start", timeout=1800)
            yield server
        finally:
            process.terminate()


def timed(call, *arguments, **options):
    """The seconds that the call took, and its result."""
    started = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - started, result


def median_ms(call, inputs):
    return round(1000 * median(timed(call, each)[0] for each in inputs), 2)


def read_lines(folder, kind, users=None):
    files = sorted(folder.glob(f"*.{kind}.jsonl"))[:users]
    return [
        json.loads(line) for file in files for line in file.read_text(encoding="utf-8").split("\n") if line
    ]


def write_transcript(path, user, source, count):
    """Halves of the source's messages are joined at random, so that all are distinct and have real words."""
    rng = random.Random(count)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            first, second = rng.sample(source, 2)
            start, end = first["content"].split(), second["content"].split()
            content = " ".join(start[: len(start) // 2 + 1] + end[len(end) // 2 :])
            place = {"user_id": user, "session_id": f"s{number // SESSION_MESSAGES}", "id": str(number)}
            file.write(json.dumps(first | place | {"content": content}) + "\n")
    return path

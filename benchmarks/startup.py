"""Seconds from launching a process to its first search, on a small store that exists.

python -m benchmarks.startup

The package's bytecode must be cached, as it is once installed: leave PYTHONDONTWRITEBYTECODE unset.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median

from benchmarks.serving import KEY, Server, serve
from tests.services import free_port

RUNS = 7
SEARCH = {"user_id": "ada", "query": "Where is the kayak?"}
IN_PROCESS = f"""
import sys
from foreword import Foreword
with Foreword(data=sys.argv[1]) as client:
    print(len(client.call("POST", "search", body={SEARCH})["results"]), flush=True)
"""


def over_http(data):
    port, started = free_port(), time.perf_counter()
    command = [sys.executable, "-m", "foreword", "serve", "--data", data, "--port", str(port)]
    with subprocess.Popen(
        command, env=os.environ | {"FOREWORD_API_KEY": KEY}, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(ConnectionRefusedError):
                assert Server(process, port).call("search", SEARCH)["results"]
                process.terminate()
                return time.perf_counter() - started
            time.sleep(0.01)
    sys.exit("the server has stopped")


def in_process(data):
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", IN_PROCESS, data], stdout=subprocess.PIPE) as process:
        assert int(process.stdout.readline())
        return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data:
        with serve(data) as server:
            turns = [{"role": "user", "content": f"Kayak {n} is in shed {n % 7}."} for n in range(100)]
            server.call("messages", {"user_id": "ada", "session_id": "s1", "messages": turns})
            server.wait()
        ways = {way.__name__: [way(data) for _ in range(RUNS)] for way in (over_http, in_process)}
    print(json.dumps({name: round(median(seconds), 2) for name, seconds in ways.items()}))

"""Seconds from launching a process to its first search, on a small store that exists.

python -m benchmarks.startup
"""

import json
import subprocess
import sys
import tempfile
import time
from statistics import median

from benchmarks.serving import serve

RUNS = 7
SEARCH = {"user_id": "ada", "query": "Where is the kayak?"}
IN_PROCESS = f"""
import sys
from foreword import Foreword
with Foreword(data=sys.argv[1]) as client:
    print(len(client.call("POST", "search", body={SEARCH})["results"]), flush=True)
"""


def over_http(data):
    started = time.perf_counter()
    with serve(data) as server:
        assert server.call("search", SEARCH)["results"]
        return time.perf_counter() - started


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

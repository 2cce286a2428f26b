"""What a message costs a fleet when agents send them one by one, with `fsync` on.

    python -m benchmarks.live                  # 4 clients, as fast as they are answered
    python -m benchmarks.live --rate 150       # at a steady rate
    python -m benchmarks.live --messages 200   # only shows that it runs

CPU time is that of the API, the worker, PostgreSQL and Redis, from the first message until no work is left.
It leaves out the clients and the Qdrant stand-in. Linux only.
"""

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.load import await_work, message, percentiles, timed
from benchmarks.serving import read_lines
from tests.fleet.harness import Fleet
from tests.services import Postgres


def cpu_seconds(pid):
    """Of a process and its descendants, living or not."""
    parents, ticks = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields, id = stat.read_text().rpartition(")")[2].split(), int(stat.parent.name)
            parents[id], ticks[id] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return sum(ticks[member] for member in family) / os.sysconf("SC_CLK_TCK")


def measure(fleet, turns, count, users, clients, rate):
    def send(numbers):
        def one(number):
            time.sleep(max(started + number / rate - time.perf_counter(), 0) if rate else 0)
            turn = number // users
            return timed(fleet.say, turns(number), user=f"u{number % users}", session=f"s{turn // 20}")

        started = time.perf_counter() - numbers[0] / (rate or 1)
        with ThreadPoolExecutor(clients) as pool:
            return list(pool.map(one, numbers))

    def spent():
        parts = {"api": fleet.api.popen, "worker": fleet.workers[0].popen}
        parts |= {"postgresql": fleet.postgres._process, "redis": fleet.redis._process}
        return {name: cpu_seconds(process.pid) for name, process in parts.items()}

    send(range(2 * users))  # a process's first requests and jobs are slow
    await_work(fleet)
    before, started = spent(), time.perf_counter()
    latencies = send(range(2 * users, 2 * users + count))
    sending, behind = time.perf_counter() - started, timed(await_work, fleet)
    each = {name: round(1000 * (seconds - before[name]) / count, 2) for name, seconds in spent().items()}
    fleet.settle()
    return {
        "load_average": os.getloadavg()[0],
        "sent_per_s": round(count / sending),
        "backlog_cleared_after_s": round(behind, 1),
        "write": percentiles(latencies),
        "cpu_ms_a_message": each | {"total": round(sum(each.values()), 2)},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--messages", type=int, default=3000)
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--rate", type=float, help="messages a second")
    parser.add_argument("--transcripts", type=Path, help="a folder of *.messages.jsonl, for real words")
    chosen = parser.parse_args()
    texts = (
        [line["content"] for line in read_lines(chosen.transcripts, "messages")] if chosen.transcripts else []
    )
    if chosen.transcripts and len(texts) < chosen.messages + 2 * chosen.users:
        parser.error("--transcripts has too few messages, and a repeated one would cost less")

    def turn(number):
        made_up = message(number // chosen.users)
        return made_up | {"content": texts[number]} if texts else made_up

    with Postgres(fsync=True) as postgres, Fleet(beats=0, postgres=postgres) as fleet:
        report = measure(fleet, turn, chosen.messages, chosen.users, chosen.clients, chosen.rate)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()

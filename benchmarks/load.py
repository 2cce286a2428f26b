"""Load a real fleet on this machine: throughput, latency, time until searchable, and backlog drain.

    python -m benchmarks.load            # about two minutes
    python -m benchmarks.load --tiny     # only shows that it runs

The API is one process, and each worker one. They share the cores with the clients, PostgreSQL (with
`fsync` off), Redis and the tests' Qdrant stand-in, which is Python and slower than the server.
"""

import argparse
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from signal import SIGCONT, SIGSTOP

import numpy as np

from tests.fleet.harness import Fleet

PLACES = ("the harbour", "our allotment", "the library", "a night market", "the old mill", "my sister's flat")
DEEDS = ("repaired", "borrowed", "sold", "painted", "photographed", "lost", "ordered", "measured")
THINGS = ("kettle", "bicycle", "lantern", "atlas", "violin", "ladder", "teapot", "compass", "hammock")
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
chance = random.Random(0)


def message(number):
    """About 150 characters. Turns alternate between the user and the assistant."""
    pick = chance.choice
    content = (
        f"On {pick(DAYS)} I {pick(DEEDS)} the {pick(THINGS)} near {pick(PLACES)} for {chance.randrange(999)} "
        f"euros. Afterwards we {pick(DEEDS)} a {pick(THINGS)} at {pick(PLACES)}, which took all afternoon."
    )
    return {"role": ("user", "assistant")[number % 2], "content": content}


def question():
    return f"When was the {chance.choice(THINGS)} {chance.choice(DEEDS)} near {chance.choice(PLACES)}?"


def percentiles(seconds):
    p50, p99 = np.percentile(seconds, [50, 99]) * 1000
    return {"samples": len(seconds), "p50_ms": round(p50, 1), "p99_ms": round(p99, 1)}


def timed(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def await_work(fleet, job="%"):
    with fleet.connect(autocommit=True) as connection:
        pending = "SELECT 1 FROM work WHERE job LIKE %s AND NOT failed LIMIT 1"
        while connection.execute(pending, [job]).fetchone():
            time.sleep(0.05)


@contextmanager
def paused(workers):
    for worker in workers:
        os.killpg(worker.popen.pid, SIGSTOP)
    try:
        yield
    finally:
        for worker in workers:
            os.killpg(worker.popen.pid, SIGCONT)


def drain(fleet, name, users, messages):
    """Import a backlog while the workers are paused, and time them from when they go on."""
    for number in range(8):  # a process's first jobs are slow
        fleet.say(message(0), user=f"warm-up {number}")
    await_work(fleet)
    with paused(fleet.workers):
        for user in range(users):
            turns = [message(number) for number in range(messages)]
            fleet.post("messages", user_id=f"{name}{user}", session_id="past", messages=turns, bulk=True)
    indexed = timed(await_work, fleet, "index")
    done = indexed + timed(await_work, fleet)
    total = users * messages
    return {"messages": total, "indexed_per_s": round(total / indexed), "all_jobs_per_s": round(total / done)}


def throughput(call, clients, seconds):
    """Each client sends its next request when the last is answered."""
    numbers, started = count(), time.perf_counter()

    def client(_):
        latencies = []
        while time.perf_counter() < started + seconds:
            latencies.append(timed(call, next(numbers)))
        return latencies

    with ThreadPoolExecutor(clients) as pool:
        latencies = [latency for each in pool.map(client, range(clients)) for latency in each]
    return {"per_s": round(len(latencies) / (time.perf_counter() - started)), **percentiles(latencies)}


def contexts(fleet, clients, turns, users):
    """Each is a new turn of its own session, stored and indexed beforehand, so that each one recalls."""
    places = [{"user": f"a{number % users}", "session": f"ask-{clients}-{number}"} for number in range(turns)]
    for place in places:
        fleet.say(question(), **place)
    await_work(fleet)
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        latencies = list(pool.map(lambda place: timed(fleet.context, **place), places))
    return {"per_s": round(turns / (time.perf_counter() - started)), **percentiles(latencies)}


def until_searchable(fleet, samples):
    """From sending a message: until a search returns it, and until a worker has put it in Qdrant."""
    found, indexed = [], []
    with fleet.connect(autocommit=True) as connection:
        for number in range(samples):
            for latencies in (found, indexed):
                text, started = (
                    f"The parcel has the code q{number}z{len(found)}{len(indexed)}.",
                    time.perf_counter(),
                )
                fleet.say(text, user="a0", session="parcels")
                if latencies is found:
                    while text not in [result["text"] for result in fleet.search(text, user="a0")]:
                        pass
                else:
                    while connection.execute("SELECT 1 FROM memories WHERE unindexed IS NOT NULL").fetchone():
                        time.sleep(0.002)
                latencies.append(time.perf_counter() - started)
                await_work(fleet)
    return {"found_by_search": percentiles(found), "in_qdrant": percentiles(indexed)}


def measure(fleet, users, messages, seconds, samples):
    def write(number):
        fleet.say(
            message(number // users), user=f"b{number % users}", session=f"live-{number // users // 20}"
        )

    def search(number):
        fleet.search(question(), user=f"a{number % users}")

    report = {"cores": os.cpu_count(), "load_at_start": os.getloadavg()[0], "messages_a_user": messages}
    report["drain, 1 worker"] = drain(fleet, "a", users, messages)
    report["until searchable"] = until_searchable(fleet, samples // 6)
    for clients in (1, 4):
        report[f"search, {clients} at a time"] = throughput(search, clients, seconds)
        report[f"context, {clients} at a time"] = contexts(fleet, clients, samples, users)
    fleet.start_worker().wait_ready()
    report["drain, 2 workers"] = drain(fleet, "b", users, messages)
    fleet.workers.pop().terminate()
    for clients in (1, 4):
        writes = report[f"messages, {clients} at a time"] = throughput(write, clients, seconds / 2)
        writes["backlog_cleared_after_s"] = round(timed(await_work, fleet), 1)
    fleet.settle()
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tiny", action="store_true")
    size = (2, 40, 1, 12) if parser.parse_args().tiny else (8, 250, 8, 240)
    with Fleet(beats=0) as fleet:
        print(json.dumps(measure(fleet, *size), indent=2))


if __name__ == "__main__":
    main()

"""How times grow: one large user through reads and jobs, or one small user in a crowded store.

python -m benchmarks.scale DATA --large 100000
python -m benchmarks.scale DATA --crowd 1000000
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from statistics import median

from sqlalchemy import func, literal, select

from benchmarks.serving import median_ms, read_lines, serve, timed, write_transcript
from foreword.engine import Engine
from foreword.index.points import refill
from foreword.settings import Settings
from foreword.store.keys import message_key, session_of
from foreword.store.tables import memories, signatures
from foreword.store.users import Access, ensure_user

SMALL = 1_000


def search_ms(server, user, queries):
    return median_ms(
        lambda query: server.call("search", {"user_id": user, "query": query, "limit": 20}), queries
    )


def time_requests(server, user, queries):
    def context(query):
        place = {"user_id": user, "session_id": "timing"}
        times["message_ms"].append(
            timed(server.call, "messages", place | {"messages": [{"role": "user", "content": query}]})[0]
        )
        times["context_ms"].append(timed(server.call, "context", place)[0])
        server.wait("index")

    times = {"message_ms": [], "context_ms": []}
    search_ms(server, user, queries[::-1])  # so that the index's files are in the page cache
    in_turns = [[search_ms(server, each, [query]) for each in ("small", user)] for query in queries]
    figures = dict(
        zip(("small_search_ms", "search_ms"), map(median, zip(*in_turns, strict=True)), strict=True)
    )
    figures["list_ms"] = median_ms(server.call, [f"memories?user_id={user}&limit=50"] * 20)
    figures["profile_ms"] = median_ms(server.call, [f"profile?user_id={user}"] * 20)
    for query in queries[:30]:
        context(query)
    figures |= {name: round(1000 * median(seconds), 2) for name, seconds in times.items()}
    return figures


def time_import(server, transcript, queries):
    """Until searchable, with the small user searching all the while."""
    with ThreadPoolExecutor(1) as pool:
        started = time.perf_counter()
        importing, searches = pool.submit(server.command, "import", transcript), []
        for query in cycle(queries):
            if importing.done():
                break
            searches.append(search_ms(server, "small", [query]))
            time.sleep(0.2)
        importing.result()
    return {"import_s": round(time.perf_counter() - started, 1), "search_during_import_ms": median(searches)}


def time_job(server, job):
    def run():
        server.call(f"jobs/{job}", {})
        server.wait()

    return round(timed(run)[0], 2)


def is_optimising(server):
    """The service has another child, which lives as long as it does."""
    return bool(
        subprocess.run(["pgrep", "-P", str(server.process.pid), "-f", "optimize"], capture_output=True).stdout
    )


def wait_until_idle(server):
    """The index is optimised in a child process, some seconds after the last write."""
    quiet = 0
    while quiet < 7:
        quiet = 0 if is_optimising(server) else quiet + 1
        time.sleep(1)


def large_user(folder, source, queries, size):
    with serve(folder / "data") as server:
        for user, count in (("small", SMALL), ("medium", size // 10), ("large", size)):
            figures = time_import(
                server, write_transcript(folder / f"{user}.jsonl", user, source, count), queries
            )
            server.wait()
            wait_until_idle(server)
            figures |= time_requests(server, user, queries)
            before = server.megabytes("RssAnon")
            figures["consolidate_s"] = time_job(server, "consolidate")
            figures["heap_megabytes"] = [before, server.megabytes("RssAnon")]
            print(json.dumps({"user": user, "messages": count, **figures}), flush=True)
        for user in ("medium", "large"):
            server.call("retention", {"user_id": user, "max_age_days": 1e-6}, "PUT")
            figures = {
                "expire_all_s": time_job(server, "expire"),
                "heap_megabytes": server.megabytes("RssAnon"),
            }
            print(json.dumps({"user": user, **figures}), flush=True)


def crowd(folder, source, queries, size):
    """The other users are copies of the small one, so they share every word and vector with it."""
    transcript = write_transcript(folder / "small.jsonl", "small", source, SMALL)
    for name in ("alone", "crowded"):
        with serve(folder / name) as server:
            server.command("import", transcript)
            server.wait()
    with Engine(Settings(data=folder / "crowded")) as engine:
        with engine.db.write() as connection:
            owner, entries, last = connection.execute(
                select(func.min(memories.c.owner), func.count(), func.max(memories.c.key))
            ).one()
            for copy in range(1, -(-size // entries)):
                user = ensure_user(connection, Access(), f"copy{copy}", engine.clock())
                shift = message_key(copy * (session_of(last) + 1), 0)
                for table, key in ((memories, "key"), (signatures, "memory")):
                    changed = {key: table.c[key] + shift, "owner": literal(user.id)}
                    rows = select(*(changed.get(c.name, c) for c in table.c)).where(table.c.owner == owner)
                    connection.execute(table.insert().from_select(table.c.keys(), rows))
        while last is not None:
            last = refill(engine.db, engine.index, engine.space, last)
        engine.index.optimize()
        points = engine.index.count()
    with serve(folder / "alone") as alone, serve(folder / "crowded") as crowded:
        figures = {"alone_ms": [], "crowded_ms": []}
        for query in queries:  # in turns, so that both meet the same noise
            figures["alone_ms"].append(search_ms(alone, "small", [query]))
            figures["crowded_ms"].append(search_ms(crowded, "small", [query]))
    print(json.dumps({"entries": points, **{name: median(times) for name, times in figures.items()}}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--large", type=int, help="messages of the large user")
    parser.add_argument("--crowd", type=int, help="entries in the crowded store")
    arguments = parser.parse_args()
    source = read_lines(arguments.data, "messages")
    queries = [
        question["query"]
        for question in random.Random(0).sample(read_lines(arguments.data, "questions"), 100)
    ]
    for run, size in ((large_user, arguments.large), (crowd, arguments.crowd)):
        if size:
            with tempfile.TemporaryDirectory() as folder:
                run(Path(folder), source, queries, size)


if __name__ == "__main__":
    main()

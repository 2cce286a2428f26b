"""Every interface, on one user's store and on one ten times as large.

    python -m benchmarks.interfaces DATA [--messages 200]

Messages and documents are made of DATA's messages, and the queries are its questions. The old store is
written by release 0.1.0, whose code is taken from this clone's history. Memory is a process's peak.
"""

import argparse
import asyncio
import io
import os
import random
import re
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

from benchmarks.serving import KEY, median_ms, read_lines, serve, timed, write_transcript
from foreword import Foreword
from tests.shared.files import pdf

USER = "ada"
RELEASE = "4552431"
QUERIES, TURNS, COMMANDS = 40, 15, 5
MESSAGES_A_PAGE = 20
# A child's peak memory starts at its parent's, so a command gets a small parent.
PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "foreword", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def command(server, label, *arguments):
    wrapped = [sys.executable, "-c", PEAK, *arguments]
    seconds, peak = timed(subprocess.check_output, wrapped, env=os.environ | server.environment)
    return {f"{label}, s": seconds, f"{label}, MB in the command": int(peak)}


def finished(server, label, cpu_before):
    """What the service has used once its workers are idle too."""
    server.wait()
    cpu = server.cpu_seconds() - cpu_before
    return {f"{label}, all the service's CPU, s": cpu, f"{label}, MB in the service": server.megabytes()}


def through_client(client, label, queries):
    def context_seconds(query):
        chat.add(query)
        client.wait()
        return timed(chat.context)[0]

    chat = client.session(USER, label)
    figures = {f"{label}: search, ms": median_ms(lambda query: client.search(USER, query), queries)}
    figures[f"{label}: context, ms"] = 1000 * median(map(context_seconds, queries[:TURNS]))
    client.erase(USER, session_id=label)  # or the next interface would find the questions themselves
    client.wait()
    return figures


async def through_mcp(server, queries):
    async def milliseconds(tool, **arguments):
        started = time.perf_counter()
        result = await host.call_tool(tool, arguments)
        assert not result.is_error, result
        return 1000 * (time.perf_counter() - started)

    arguments, environment = ["-m", "foreword", "mcp", "--user", USER], os.environ | server.environment
    started = time.perf_counter()
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment)) as host:
        await host.list_tools()
        figures = {"MCP: start, s": time.perf_counter() - started}
        searches = [await milliseconds("memory_search", query=query) for query in queries]
        profiles = [await milliseconds("memory_profile") for _ in range(TURNS)]
    return figures | {"MCP: memory_search, ms": median(searches), "MCP: memory_profile, ms": median(profiles)}


def documents(client, texts):
    pages = [" ".join(texts[n : n + MESSAGES_A_PAGE]) for n in range(0, len(texts), MESSAGES_A_PAGE)]
    files = {
        "Markdown": ("a.md", "\n\n".join(f"## Part {n}\n\n{page}" for n, page in enumerate(pages)).encode()),
        "PDF": ("a.pdf", pdf(*(re.sub(r"[^\w .,?!']", " ", page, flags=re.ASCII) for page in pages))),
    }
    figures = {}
    for label, (name, content) in files.items():
        stored = timed(client.put_document, name, content, collection=label)[0]
        figures[f"{label}: stored, s"] = stored
        figures[f"{label}: searchable, s"] = stored + timed(client.wait)[0]
    return figures


def served(data, transcript, queries):
    def search(query):
        server.call("search", {"user_id": USER, "query": query})

    with serve(data) as server, Foreword(server.environment["FOREWORD_URL"], KEY) as client:
        before = server.cpu_seconds()
        figures = command(server, "import, until searchable", "import", transcript)
        figures |= finished(server, "import", before)
        figures |= command(server, "the same import again", "import", transcript)
        figures |= command(server, "export", "export", "--user", USER)
        median_ms(search, queries)  # to warm the caches for all alike
        figures["bare HTTP: search, ms"] = median_ms(search, queries)
        figures |= through_client(client, "HTTP client", queries)
        figures |= asyncio.run(through_mcp(server, queries))
        figures["CLI: search, ms"] = median_ms(
            lambda query: server.command("search", "--user", USER, query), queries[:COMMANDS]
        )
        texts = [line["content"] for line in read_lines(transcript.parent, "messages")]
        return figures | documents(client, texts)


def started(data, label, query):
    began = time.perf_counter()
    with serve(data) as server:
        assert server.call("search", {"user_id": USER, "query": query})["results"]
        figures = {f"{label}, to a first search, s": time.perf_counter() - began}
        return figures | finished(server, label, 0)


def write_with_release(release, data, transcript):
    environment = os.environ | {"PYTHONPATH": str(release / "src")}
    for arguments in (["import", transcript], ["jobs", "run", "compress"]):  # the second waits for all work
        old = [sys.executable, "-m", "foreword", *arguments, "--data", data]
        subprocess.run(old, env=environment, check=True, stdout=subprocess.DEVNULL)


def measure(release, source, queries, size):
    with TemporaryDirectory() as name:
        data, old = Path(name, "data"), Path(name, "old")
        transcript = write_transcript(Path(name, "chats.messages.jsonl"), USER, source, size)
        figures = served(data, transcript, queries)
        with Foreword(data=data) as client:
            figures |= through_client(client, "in-process client", queries)
        figures |= started(data, "restart", queries[0])
        write_with_release(release, old, transcript)
        return figures | started(old, "upgrade from 0.1.0", queries[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--messages", type=int, default=200, help="in the smaller store")
    options = parser.parse_args()
    source, sizes = read_lines(options.data, "messages"), (options.messages, 10 * options.messages)
    queries = [
        each["query"] for each in random.Random(0).sample(read_lines(options.data, "questions"), QUERIES)
    ]
    with TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parent.parent)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(release, filter="data")
        small, large = (measure(Path(release), source, queries, size) for size in sizes)
    print(f"| | {sizes[0]:,} messages | {sizes[1]:,} messages | Ratio |\n|---|---|---|---|")
    for label, first in small.items():
        cells = (
            f"{value:.2f}" if label.endswith(", s") else f"{value:.1f}".removesuffix(".0")
            for value in (first, large[label])
        )
        print(f"| {label} | {' | '.join(cells)} | {large[label] / first:.1f} |")


if __name__ == "__main__":
    main()

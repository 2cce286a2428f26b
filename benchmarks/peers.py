"""Recall, search and ingest beside mem0: Foreword over HTTP, mem0 in-process, one after the other.

python -m benchmarks.peers DATA... --mem0 ENV/bin/python [--chart docs/recall.svg]
"""

import argparse
import json
import subprocess
import tempfile
from itertools import accumulate
from pathlib import Path
from statistics import fmean, median

from benchmarks.chart import draw
from benchmarks.serving import read_lines, serve, timed

TIMED_RESULTS = 20


def recall(questions, rankings, lengths):
    """A ranking lists each result's source ids and its length."""
    first, within = [], []
    for question, ranking in zip(questions, rankings, strict=True):
        evidence, user = set(question["evidence"]), question["user_id"]
        sources = list(dict.fromkeys(id for ids, _ in ranking for id in ids))
        first.append(len(evidence.intersection(sources[:10])) / len(evidence))
        costs = (max(length, sum(min(300, lengths[user, id]) for id in ids)) for ids, length in ranking)
        affordable = ranking[: sum(spent <= 8000 for spent in accumulate(costs))]
        within.append(len(evidence.intersection(id for ids, _ in affordable for id in ids)) / len(evidence))
    return {"recall_at_10": round(100 * fmean(first), 1), "recall_at_8k": round(100 * fmean(within), 1)}


def run_mem0(python, folder, users, lengths):
    script = Path(__file__).with_name("mem0_peer.py")
    command = [
        python,
        script,
        folder,
        "--limit",
        str(TIMED_RESULTS),
        *(["--users", str(users)] if users else []),
    ]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    questions = report["questions"]
    rankings = [[([hit["id"]], hit["length"]) for hit in question["results"]] for question in questions]
    return {
        "recall_at_10": recall(questions, rankings, lengths)["recall_at_10"],
        "search_ms": round(1000 * median(question["seconds"] for question in questions), 2),
        "messages_a_second": round(report["messages"] / report["ingest_seconds"], 1),
    }


def run_foreword(server, folder, users, messages, lengths):
    def ingest():
        sessions = {}
        for message in messages:
            turn = {name: value for name, value in message.items() if name not in ("user_id", "session_id")}
            sessions.setdefault((message["user_id"], message["session_id"]), []).append(turn)
        for (user, session), turns in sessions.items():
            server.call("messages", {"user_id": user, "session_id": session, "messages": turns, "bulk": True})
        server.wait("index")

    def search(question, **options):
        return server.call("search", {name: question[name] for name in ("user_id", "query", "at")} | options)[
            "results"
        ]

    ingest_seconds, _ = timed(ingest)
    server.wait()
    for job in ("compress", "consolidate", "expire"):
        server.call(f"jobs/{job}", {})
    server.wait()
    questions = read_lines(folder, "questions", users)
    searches = [timed(search, question, limit=TIMED_RESULTS)[0] for question in questions]
    found = [search(question, limit=100) for question in questions]
    rankings = [
        [([s["message_id"] for s in r["sources"]], len(r["text"])) for r in results] for results in found
    ]

    contexts, tokens = [], []
    for number, question in enumerate(questions[:: len(questions) // 130 or 1]):  # in sessions of ten turns
        place = {"user_id": question["user_id"], "session_id": f"asking-{number // 10}"}
        server.call("messages", place | {"messages": [{"role": "user", "content": question["query"]}]})
        seconds, context = timed(server.call, "context", place | {"system": "You are a helpful assistant."})
        contexts.append(seconds)
        tokens.append(context["tokens"]["memory"])
        server.call("messages", place | {"messages": [{"role": "assistant", "content": "Let me think."}]})
        server.wait("index")
    return recall(questions, rankings, lengths) | {
        "search_ms": round(1000 * median(searches), 2),
        "search_ms_p95": round(1000 * sorted(searches)[len(searches) * 95 // 100], 2),
        "context_ms": round(1000 * median(contexts), 2),
        "most_memory_tokens": max(tokens),
        "messages_a_second": round(len(messages) / ingest_seconds, 1),
        "peak_megabytes": server.megabytes(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--mem0", help="the Python of an environment made by mem0_env.sh")
    parser.add_argument("--users", type=int, help="take only the first N users of each folder")
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    report = {}
    with tempfile.TemporaryDirectory() as data, serve(data) as server:
        for folder in arguments.data:
            messages = read_lines(folder, "messages", arguments.users)
            lengths = {(message["user_id"], message["id"]): len(message["content"]) for message in messages}
            report[folder.name] = {
                "Foreword": run_foreword(server, folder, arguments.users, messages, lengths)
            }
            server.wait()
            if arguments.mem0:
                report[folder.name]["mem0"] = run_mem0(arguments.mem0, folder, arguments.users, lengths)
            print(json.dumps({folder.name: report[folder.name]}), flush=True)
    if arguments.chart:
        arguments.chart.write_text(draw(report))


if __name__ == "__main__":
    main()

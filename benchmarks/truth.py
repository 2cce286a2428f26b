"""What the prompt holds, with no language model and default budgets. docs/benchmarks.md defines the measures.

python -m benchmarks.truth memora MEMORA       the users that the heads were not fitted to
python -m benchmarks.truth everyday MEMORA     benchmarks/cases/everyday.jsonl, among Memora's small talk
python -m benchmarks.truth evidence DATA       each question as the first turn of a new session
python -m benchmarks.truth sentences           the heads alone, on benchmarks/cases/sentences.jsonl
"""

import argparse
import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby
from pathlib import Path
from statistics import fmean

from benchmarks.fit_heads import FITTED_USERS
from benchmarks.replaying import replay
from benchmarks.serving import read_lines
from foreword.language.forgetting import asks_to_forget
from foreword.language.heads import CATEGORIES
from foreword.language.statements import find_statements
from foreword.reader import fitted_reader
from foreword.recall.browse import MemoryListing, get_memory, list_memories
from foreword.store.users import Access

CASES = Path(__file__).parent / "cases"
NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
BACKGROUND_SESSIONS = 20
BACKGROUNDS = 5


def by_user(lines):
    return {user: list(own) for user, own in groupby(lines, lambda line: line["user_id"])}


def send(run, user, messages):
    for session, turns in groupby(messages, lambda message: message["session_id"]):
        turns = list(turns)
        run.now = max(run.now, datetime.fromisoformat(turns[-1]["at"]))
        run.add(user, session, *turns)
        run.work()


def shown_for(run, user, question, number):
    """The prompt, and the messages behind its current memories."""
    run.now = max(run.now, datetime.fromisoformat(question["at"]))
    context, receipt = run.ask(user, f"question {number}", question["query"])
    memories = [get_memory(run.engine, Access(), id) for id in receipt["pinned"] + receipt["recalled"]]
    return context, {s["message_id"] for m in memories if m["status"] == "current" for s in m["sources"]}


def score_questions(run, user, questions, subjects, figures):
    for number, question in enumerate(questions):
        context, shown = shown_for(run, user, question, number)
        share = 100 * len(shown.intersection(question["evidence"])) / len(question["evidence"])
        figures["in the prompt"].append(share)
        figures[f"in the prompt: {question['category']}"].append(share)
        figures["memory tokens"].append(context["tokens"]["memory"])
        for statements in (subject["statements"] for subject in subjects):
            if len(statements) > 1 and shown.intersection(statements):
                figures["stale"].append(100 * (statements[-1] not in shown))


def evidence(folder, skipped_users=0):
    figures, questions = defaultdict(list), by_user(read_lines(folder, "questions"))
    subjects = by_user(read_lines(folder, "subjects"))
    for user, messages in list(by_user(read_lines(folder, "messages")).items())[skipped_users:]:
        with replay() as run:
            send(run, user, messages)
            score_questions(run, user, questions[user], subjects.get(user, []), figures)
    return figures


def backgrounds(folder):
    """Sessions with no label, of users that nothing was fitted to."""
    labelled = {(label["user_id"], label["id"]) for label in read_lines(folder, "labels")}
    users = list(by_user(read_lines(folder, "messages")).values())[FITTED_USERS:]
    sessions = [list(turns) for own in users for _, turns in groupby(own, lambda m: m["session_id"])]
    idle = [turns for turns in sessions if all((m["user_id"], m["id"]) not in labelled for m in turns)]
    return [random.Random(seed).sample(idle, BACKGROUND_SESSIONS) for seed in range(BACKGROUNDS)]


def play(run, user, case, background):
    """The memory in the prompt for the case's question, as lower-case lines."""

    def said(text, days):
        return [{"role": "user", "content": text, "at": (NOW - timedelta(days)).isoformat()}]

    at_once = case.get("same_session")
    sessions = [(90, said(case["old"], 90) + (said(case["new"], 89.999) if at_once else []))]
    sessions += [(42, said(case["new"], 42))] if case["new"] and not at_once else []
    for number, turns in enumerate(background):
        days = 100 - 5 * number - 0.5
        sessions.append((days, [turn | {"at": (NOW - timedelta(days)).isoformat()} for turn in turns]))
    for number, (_, turns) in enumerate(sorted(sessions, key=lambda session: -session[0])):
        run.add(user, f"s{number}", *turns)
    run.work()
    context, _ = run.ask(user, "question", case["question"])
    blocks = [block["text"] for turn in context["request"]["messages"] for block in turn["content"]]
    return [line.lower() for block in blocks[:-1] for line in block.splitlines() if line[1:2].isdigit()]


def score_case(run, user, case, background):
    lines = play(run, user, case, background)
    current = [line for line in lines if "outdated" not in line.partition(">")[0]]

    def holds(words, among=current):
        return any(words.lower() in line.partition(">")[2] for line in among)

    kind = case["kind"] + ("" if case["lang"] == "en" else f" ({case['lang']})")
    if case["kind"] == "forget":
        return {f"{kind}: gone": not holds(case["stale"], lines)}
    scores = {f"{kind}: in the prompt": holds(case["current"])}
    if case["kind"] == "update":
        scores[f"{kind}: only the old"] = not holds(case["current"]) and holds(case["stale"])
    if case["kind"] in ("stands", "idle"):
        listed = list_memories(run.engine, Access(), MemoryListing(user_id=user, status="any", limit=1000))
        scores[f"{kind}: retired or withdrawn"] = any(
            memory["status"] != "current" and (case["kind"] == "idle" or case["old"] in memory["text"])
            for memory in listed["results"]
        )
    return scores


def everyday(folder, file):
    figures, talk = defaultdict(list), backgrounds(folder)
    with replay() as run:
        embed = cache(run.engine.embedder.embed)  # the small talk is the same from case to case
        run.engine.embedder.embed, run.now = lambda words, **how: embed(tuple(words), **how), NOW
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines()):
            for name, passed in score_case(
                run, f"u{number}", json.loads(line), talk[number % BACKGROUNDS]
            ).items():
                figures[name].append(100 * passed)
    return figures


def sentences():
    figures = defaultdict(list)
    with replay() as run:
        reader = fitted_reader(run.engine)
        for case in map(json.loads, (CASES / "sentences.jsonl").read_text(encoding="utf-8").splitlines()):
            text, label = case["text"], case["label"]
            forgets = asks_to_forget(reader, text)
            found = [] if forgets else find_statements(reader, [text], text)
            figures["forget: heard" if label == "forget" else "forget: heard wrongly"].append(100 * forgets)
            figures["kept: statements" if label in CATEGORIES else f"kept: {label}"].append(100 * bool(found))
            if found and label in CATEGORIES:
                figures["right category"].append(100 * (found[0].reading.category == label))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["memora", "everyday", "evidence", "sentences"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--cases", type=Path, default=CASES / "everyday.jsonl")
    arguments = parser.parse_args()
    figures = {
        "memora": lambda: evidence(arguments.data, FITTED_USERS),
        "everyday": lambda: everyday(arguments.data, arguments.cases),
        "evidence": lambda: evidence(arguments.data),
        "sentences": sentences,
    }[arguments.measure]()
    for name, values in sorted(figures.items()):
        print(f"{name}: {fmean(values):.1f} (of {len(values)})")


if __name__ == "__main__":
    main()

"""What tiers buy: transcripts replayed over their own months, with the nightly job and without it.

After each session come questions about what has been said so far, each in a session of its own. Some
questions come up again and again, as in real use.

python -m benchmarks.tiers DATA
"""

import argparse
import json
import random
from collections import defaultdict
from datetime import datetime
from itertools import groupby
from pathlib import Path
from statistics import fmean

from benchmarks.replaying import replay
from benchmarks.serving import read_lines
from foreword.jobs.nightly import request_run
from foreword.recall.search import Search, search
from foreword.store.users import Access

QUESTIONS_A_SESSION = 10
ARMS = {"tiers": (), "no_tiers": ("consolidate",), "no_extraction": ("extract",)}


def replay_user(run, user, messages, questions, figures):
    rng, said = random.Random(user), set()
    popularity = {
        question["query"]: 1 / (rank + 5)
        for rank, question in enumerate(rng.sample(questions, len(questions)))
    }
    for session, turns in groupby(messages, lambda message: message["session_id"]):
        turns = list(turns)
        run.now = datetime.fromisoformat(turns[-1]["at"])
        request_run(run.engine, Access(), "consolidate", dry_run=False)
        run.add(user, session, *turns)
        run.work()
        said.update(turn["id"] for turn in turns)
        ripe = [question for question in questions if said.issuperset(question["evidence"])]
        weights = [popularity[question["query"]] for question in ripe]
        for number, question in enumerate(rng.choices(ripe, weights, k=QUESTIONS_A_SESSION) if ripe else []):
            context, receipt = run.ask(user, f"{session}-{number}", question["query"])
            evidence, recalled = set(question["evidence"]), run.sources(receipt["recalled"])
            shown = set().union(*recalled, *run.sources(receipt["pinned"]))
            figures["recall"].append(100 * len(evidence & shown) / len(evidence))
            figures["recalled_tokens"].append(context["tokens"]["recalled"])
            figures["pinned_tokens"].append(context["tokens"]["pinned"])
            figures["precision"] += [100 * bool(evidence & sources) for sources in recalled]
    for question in questions:
        asked = Search(user_id=user, query=question["query"], at=question["at"], limit=20)
        results = search(run.engine, Access(read_only=True), asked)["results"]
        first = list(dict.fromkeys(s["message_id"] for result in results for s in result["sources"]))[:10]
        figures["search_recall_at_10"].append(100 * fmean(id in first for id in question["evidence"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--users", type=int)
    arguments = parser.parse_args()
    messages, questions = (
        read_lines(arguments.data, kind, arguments.users) for kind in ("messages", "questions")
    )
    for arm, skipped in ARMS.items():
        figures = defaultdict(list)
        for user, own in groupby(messages, lambda message: message["user_id"]):
            with replay(*skipped) as run:  # each user's months are their own
                replay_user(run, user, own, [q for q in questions if q["user_id"] == user], figures)
        means = {name: round(fmean(values), 1) for name, values in figures.items()}
        print(json.dumps({"arm": arm, "questions": len(figures["recall"]), **means}))


if __name__ == "__main__":
    main()

"""What extraction with no model makes of long chats: how many facts, a sample to label, and updates.

    python -m benchmarks.facts DATA --sample 100 --seed 1

For an update question the data labels only the newer statement. The older is taken to be the user's earlier
message that shares most of the question's words, weighted by their rarity, and that has a number which the
newer lacks. That is a guess made without the ranker, so `--pairs` prints each for checking.
"""

import argparse
import json
import math
import random
import re
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

from benchmarks.serving import read_lines
from foreword import Foreword
from foreword.text.terms import terms

UPDATE = "knowledge_update"


def store(client, messages):
    for (user, session), turns in groupby(messages, lambda m: (m["user_id"], m["session_id"])):
        client.add_messages(
            user, session, [{k: m[k] for k in ("id", "role", "content", "at")} for m in turns]
        )
    client.wait(3600)


def facts_of(client, user):
    paging = {"status": "any", "limit": 1000}
    while True:
        page = client.list_memories(user, **paging)
        yield from (memory for memory in page["results"] if memory["form"] != "passage")
        if not page["next_cursor"]:
            return
        paging["cursor"] = page["next_cursor"]


def older_statement(question, messages):
    said = [message for message in messages if message["role"] == "user"]
    newer = next((n for n, message in enumerate(said) if message["id"] in question["evidence"]), 0)
    words = [set(terms(message["content"])) for message in said]
    counts, asked = Counter(word for each in words for word in each), set(terms(question["query"]))
    numbers = [set(re.findall(r"\d+(?:[.,:]\d+)*", message["content"])) for message in said]
    overlap = {
        n: sum(math.log(len(said) / counts[word]) for word in asked & words[n])
        for n in range(newer)
        if numbers[n] - numbers[newer]
    }
    return said[max(overlap, key=overlap.get)] if overlap else None


def newer_outranks(client, question, older):
    results = client.search(
        question["user_id"], question["query"], at=question["at"], limit=200, budget_tokens=10**6
    )
    ranked = [source["message_id"] for result in results["results"] for source in result["sources"]]
    first = next((id for id in ranked if id == older["id"] or id in question["evidence"]), None)
    return first in question["evidence"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--users", type=int, help="only this many chats")
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pairs", action="store_true", help="print each update question's older statement")
    options = parser.parse_args()
    facts, roles, outranks = [], Counter(), []
    chats, questions = (
        read_lines(options.data / "beam", kind, options.users) for kind in ("messages", "questions")
    )
    with tempfile.TemporaryDirectory() as folder, Foreword(data=folder) as client:
        for user, chat in groupby(chats, lambda message: message["user_id"]):
            messages = list(chat)
            store(client, messages)
            roles.update(message["role"] for message in messages)
            facts += facts_of(client, user)
            for question in (each for each in questions if each["user_id"] == user):
                if question["category"] == UPDATE and (older := older_statement(question, messages)):
                    outranks.append(newer_outranks(client, question, older))
                    if options.pairs:
                        pair = {"query": question["query"], "older": older["content"][:400]}
                        print(json.dumps(pair | {"newer_first": outranks[-1]}, ensure_ascii=False))
    facts.sort(key=lambda fact: (fact["at"], fact["text"]))
    for fact in random.Random(options.seed).sample(facts, min(options.sample, len(facts))):
        print(json.dumps({"form": fact["form"], "text": fact["text"]}, ensure_ascii=False))
    figures = {
        "messages": roles.total(),
        "facts": len(facts),
        "facts_per_100_messages": round(100 * len(facts) / roles.total(), 1),
        "facts_per_100_user_messages": round(100 * len(facts) / roles["user"], 1),
        "replaced": sum(fact["status"] == "outdated" for fact in facts),
        "update_questions": len(outranks),
        "newer_outranks_older": sum(outranks),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()

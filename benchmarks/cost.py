"""The input cost of a turn, by a simulation of the published cache rules, beside four other ways to prompt.

python -m benchmarks.cost DATA [--format openai-chat]
"""

import argparse
import json
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import accumulate, groupby
from pathlib import Path
from statistics import fmean

from benchmarks.replaying import replay
from benchmarks.serving import read_lines
from foreword.recall.search import Search, search
from foreword.store.users import Access
from tests.prompt.formats import texts
from tests.standins.cache import PromptCache
from tests.standins.openai_cache import PrefixCache, prompt_of

CHARS_PER_TOKEN = 4
SYSTEM = ("Answer with care. " * 700)[: 3_000 * CHARS_PER_TOKEN]
MEMORY_CHARS = 1_000 * CHARS_PER_TOKEN
WINDOW_CHARS = 20_000
WAYS = ("usual", "afresh", "appended", "trailing")
LONG, SHORT = {"type": "ephemeral", "ttl": "1h"}, {"type": "ephemeral"}


def text(words, cache=None):
    return {"type": "text", "text": words} | ({"cache_control": cache} if cache else {})


def window(session):
    """The session's last 20,000 characters, in whole messages but for the oldest."""
    kept, room = [], WINDOW_CHARS
    for message in reversed(session):
        if room <= 0:
            break
        kept.append(message | {"content": message["content"][-room:] if kept else message["content"]})
        room -= len(message["content"])
    return kept[::-1]


def usual_memories(run, user, query, recent):
    """The best 1,000 tokens by Foreword's own ranker, from outside the window."""
    shown = {message["id"] for message in recent}
    request = Search(user_id=user, query=query[:100_000], limit=60, budget_tokens=10**6)
    results = search(run.engine, Access(read_only=True), request)["results"]
    results = [result for result in results if result["sources"][0]["message_id"] not in shown]
    return results[: sum(spent <= MEMORY_CHARS for spent in accumulate(len(r["text"]) for r in results))]


def listed(memories):
    return "\n".join(memory["text"] for memory in memories) or "None."


def other_ways(memories, recent):
    remembered = listed(memories)
    turns = [{"role": message["role"], "content": [text(message["content"])]} for message in recent]
    marked = [*turns[:-1], {"role": "user", "content": [text(recent[-1]["content"], SHORT)]}]
    return {
        "usual": {"system": [text(SYSTEM, LONG), text(remembered)], "messages": turns},
        "afresh": {"system": [text(SYSTEM, LONG), text(remembered, LONG)], "messages": marked},
    }


class CachedHistory:
    """The strongest ways: the history only grows, and is cut back to the window when it is twice that."""

    def __init__(self):
        self.kept, self.carried = [], {}

    def add(self, message):
        self.kept.append(message)
        if message["role"] == "user" and sum(len(m["content"]) for m in self.kept) > 2 * WINDOW_CHARS:
            self.kept = window(self.kept)

    def ways(self, memories):
        """Memories stay in the turn that first needed them, or trail the latest turn, uncached."""
        shown = {memory["id"] for message in self.kept for memory in self.carried.get(message["id"], ())}
        self.carried[self.kept[-1]["id"]] = [memory for memory in memories if memory["id"] not in shown]
        appended = [
            {"role": m["role"], "content": [text(m["content"]), *([text(listed(own))] if own else [])]}
            for m in self.kept
            for own in [self.carried.get(m["id"])]
        ]
        trailing = [{"role": m["role"], "content": [text(m["content"])]} for m in self.kept]
        for turns in (appended, trailing):
            turns[-1]["content"][-1]["cache_control"] = SHORT
        trailing[-1]["content"].append(text(listed(memories)))
        system = [text(SYSTEM, LONG)]
        return {
            "appended": {"system": system, "messages": appended},
            "trailing": {"system": system, "messages": trailing},
        }


def tokens(words):
    return -(-len(words) // CHARS_PER_TOKEN)


class AnthropicBill:
    def __init__(self):
        self.cache = PromptCache(tokens)

    def price(self, request, now):
        usage = self.cache.usage({"model": "claude-sonnet-5-5", **request}, now)
        written = usage["cache_creation"]
        writes = 1.25 * written["ephemeral_5m_input_tokens"] + 2 * written["ephemeral_1h_input_tokens"]
        return usage["input_tokens"] + writes + 0.1 * usage["cache_read_input_tokens"]


class OpenAIBill:
    """The longest prefix seen before costs a tenth, breakpoints mean nothing, and writing is free."""

    def __init__(self):
        self.cache = PrefixCache(tokens)

    def price(self, request, now):
        system = [{"role": "system", "content": request["system"]}] if "system" in request else []
        total, read = self.cache.usage("gpt", prompt_of({"messages": system + request["messages"]}), now)
        return total - 0.9 * read


BILLS = {"anthropic": AnthropicBill, "openai-chat": OpenAIBill}


def replay_user(run, format, user, messages, questions, figures, rebuilds):
    bills, options = defaultdict(BILLS[format]), {"system": SYSTEM, "format": format}
    for name, turns in groupby(messages, lambda message: message["session_id"]):
        session, history = [], CachedHistory()
        for message in turns:
            run.now = datetime.fromisoformat(message["at"])
            run.add(user, name, message)
            session.append(message)
            history.add(message)
            if message["role"] == "user":
                context, recent = run.context(user, name, **options), window(session)
                memories = usual_memories(run, user, message["content"], recent)
                requests = other_ways(memories, recent) | history.ways(memories)
                for way, request in (requests | {"foreword": context["request"]}).items():
                    figures[f"cost_{way}"].append(bills[way].price(request, run.now.timestamp()))
                for zone in ("pinned", "recalled", "summary", "history"):
                    figures[f"estimated_{zone}_tokens"].append(context["tokens"][zone])
                rebuilds.update(context["rebuilt"])
            run.work()

    run.now += timedelta(seconds=30)
    for question in questions:  # each as the last session's next turn
        evidence = set(question["evidence"])
        recent = window([*session, {"id": None, "role": "user", "content": question["query"]}])
        usual = {
            s["message_id"]
            for m in usual_memories(run, user, question["query"], recent)
            for s in m["sources"]
        }
        context, receipt = run.ask(user, name, question["query"], **options)
        verbatim = set(texts(context["request"]))
        ours = {m["id"] for m in session if m["content"] in verbatim}.union(
            *run.sources(receipt["pinned"] + receipt["recalled"])
        )
        for way, shown in (("usual", usual | {message["id"] for message in recent}), ("foreword", ours)):
            figures[f"evidence_{way}"].append(100 * len(evidence & shown) / len(evidence))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--users", type=int)
    parser.add_argument("--format", choices=BILLS, default="anthropic", help="whose cache rules apply")
    arguments = parser.parse_args()
    questions = read_lines(arguments.data, "questions", arguments.users)
    figures, rebuilds = defaultdict(list), Counter()
    messages = read_lines(arguments.data, "messages", arguments.users)
    for user, own in groupby(messages, lambda message: message["user_id"]):
        with replay() as run:
            replay_user(
                run,
                arguments.format,
                user,
                own,
                [q for q in questions if q["user_id"] == user],
                figures,
                rebuilds,
            )
    means = {name: round(fmean(values), 1) for name, values in figures.items()}
    ratios = {f"to_{way}": round(means["cost_foreword"] / means[f"cost_{way}"], 3) for way in WAYS}
    ratios["least_flattering"] = max(ratios.values())
    print(json.dumps(means | ratios | {"turns": len(figures["cost_usual"]), "rebuilds": rebuilds}, indent=1))


if __name__ == "__main__":
    main()

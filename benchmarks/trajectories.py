"""Long tool loops: what is still in the prompt, and its simulated cost beside the whole history, cached.

python -m benchmarks.trajectories DATA [--half tuning] [--format openai-chat] [--show FILE]

DATA holds tau-bench.jsonl and swe-agent.jsonl, an agent's run on each line. Runs are drawn from one half
of them and chained, in one session, until the agent has made 100 tool calls.
"""

import argparse
import json
import random
import re
from collections import Counter
from datetime import timedelta
from itertools import count
from pathlib import Path

from benchmarks.cost import BILLS, LONG, SHORT, text
from benchmarks.replaying import replay
from foreword.providers.reading import read_messages
from foreword.text.digests import digest
from foreword.text.passages import split_sentences

HALVES = {"tuning": 0, "held-out": 1}
# Model-labelled: digests of the sentences in which an agent states a finding, an outcome or a decision.
CONCLUSIONS = Path(__file__).with_name("conclusions.txt")
ZONES = ("memory", "summary", "history")
SECONDS_A_TURN = 5
# In a call's arguments: a code in capitals, a word that ends in a number, or a file.
ID = re.compile(r"\b(?:(?=\d*[A-Z])[A-Z\d]{6}|[a-z_]+_\d{3,}|[\w/]+\.py)\b")


def plain(words):
    return " ".join(words.replace("**", "").split())


def sentences(message):
    prose = re.sub(r"```.*?```", "\n", message.get("content") or "", flags=re.DOTALL)
    return [plain(sentence) for sentence in split_sentences(prose)] if message["role"] == "assistant" else []


def as_calls(messages):
    """SWE-agent's own shapes as Chat Completions. Its oldest runs write each command in the reply."""
    id = None
    for number, message in enumerate(messages):
        if message.get("is_demo"):
            continue
        role, content, calls = message["role"], message.get("content"), message.get("tool_calls")
        if role == "assistant":
            if not calls and "action" in message:
                command = {"name": "bash", "arguments": json.dumps({"command": message["action"]})}
                content, calls = message["thought"], [{"id": f"c{number}", "function": command}]
            id = calls and calls[0]["id"]
            listed = {"tool_calls": [call | {"type": "function"} for call in calls]} if calls else {}
            yield {"role": role, "content": content, **listed}
        else:
            yield (
                {"role": "tool", "tool_call_id": id, "content": content}
                if id
                else {"role": role, "content": content}
            )
            id = None


def load(folder, half):
    runs = []
    for name in ("tau-bench", "swe-agent"):
        lines = (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
        runs += [list(as_calls(json.loads(line)["messages"])) for line in lines[HALVES[half] :: 2]]
    return [run[:-1] if "tool_calls" in run[-1] else run for run in runs]


def chained(runs, seed, calls):
    """Each message with the number of its run, up to the reply that follows the last call."""
    for number, run in enumerate(random.Random(seed).sample(runs, len(runs))):
        for message in run[1:]:
            yield number, message
            if not calls:
                return
            calls -= message["role"] == "tool"
    raise SystemExit("the runs hold too few calls")


def whole_history(format, system, history):
    if format == "openai-chat":
        return {"messages": [{"role": "system", "content": system}, *history]}
    turns = [
        {
            "role": m["role"],
            "content": [text(m["content"])] if isinstance(m["content"], str) else m["content"],
        }
        for m in read_messages(history, "openai-chat")
    ]
    turns[-1]["content"][-1]["cache_control"] = SHORT
    return {"system": [text(system, LONG)], "messages": turns}


def words_of(value):
    if isinstance(value, dict | list):
        return " ".join(map(words_of, value.values() if isinstance(value, dict) else value))
    return str(value)


def measure(run, system, chain, format, labelled, totals):
    """Gives the last request, and what the prompts lacked."""
    ours, theirs, history, stated, lacked = BILLS[format](), BILLS[format](), [], [], []
    seen, ids = {}, count()
    for number, message in chain:
        run.now += timedelta(seconds=SECONDS_A_TURN)
        if message["role"] == "assistant":
            context, now = run.context("user", "loop", system=system, format=format), run.now.timestamp()
            totals["cost_foreword"] += ours.price(context["request"], now)
            totals["cost_whole"] += theirs.price(whole_history(format, system, history), now)
            totals.update(["prompts", *(f"rebuilt_{reason}" for reason in context["rebuilt"])])
            totals.update({f"estimated_{zone}_tokens": context["tokens"][zone] for zone in ZONES})
            prompt = plain(words_of(context["request"]))
            lost = [sentence for sentence in dict.fromkeys(stated) if sentence not in prompt]
            at_the_end = {"conclusions": len(set(stated)), "conclusions_kept": len(set(stated)) - len(lost)}
            used = set(ID.findall(words_of([c["function"] for c in message.get("tool_calls", [])])))
            for id in sorted(used):
                if (number, id) in seen:  # otherwise the agent made it up
                    kinds = ["ids", *["distant_ids"] * (len(history) - seen[number, id] > 10)]
                    totals.update(kinds + [f"{kind}_kept" for kind in kinds if id in prompt])
                    lacked += [id] * (id not in prompt)
            stated += [sentence for sentence in sentences(message) if digest(sentence)[:10] in labelled]
            if "tool_calls" in message:  # the published runs reuse their ids
                call = f"call_{next(ids)}"
                message = message | {"tool_calls": [message["tool_calls"][0] | {"id": call}]}
        elif message["role"] == "tool":
            message = message | {"tool_call_id": call}
        seen |= {(number, id): len(history) for id in ID.findall(words_of(message))}
        history.append(message)
        run.add("user", "loop", *read_messages([message], "openai-chat"))
        run.work()
    totals.update(at_the_end)
    return context["request"], lacked + lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--format", choices=BILLS, default="anthropic", help="whose cache rules apply")
    parser.add_argument("--chains", type=int, default=5)
    parser.add_argument("--calls", type=int, default=100)
    parser.add_argument("--show", type=Path, help="write each chain's last request, and what was lost, here")
    arguments = parser.parse_args()
    runs, labelled = load(arguments.data, arguments.half), set(CONCLUSIONS.read_text().split())
    totals, shown, ratios = Counter(), [], []
    for seed in range(arguments.chains):
        own, chain = Counter(), chained(runs, seed, arguments.calls)
        with replay() as run:
            shown.append(measure(run, runs[0][0]["content"], chain, arguments.format, labelled, own))
        ratios.append(round(own["cost_foreword"] / own["cost_whole"], 3))
        totals += own
    if arguments.show:
        arguments.show.write_text(json.dumps(shown, indent=1))
    shares = {
        f"{kind}_percent": round(100 * totals[f"{kind}_kept"] / totals[kind], 1)
        for kind in ("conclusions", "ids", "distant_ids")
        if totals[kind]
    }
    costs = {"cost_ratio": round(totals["cost_foreword"] / totals["cost_whole"], 3), "by_chain": ratios}
    means = {name for name in totals if name.startswith(("cost", "estimated"))}  # for a prompt
    counts = {
        name: round(n / totals["prompts"] if name in means else n) for name, n in sorted(totals.items())
    }
    print(json.dumps(shares | costs | counts))


if __name__ == "__main__":
    main()

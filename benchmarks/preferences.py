"""Is the preference that a request bears on in its prompt, when there are more than can be pinned?

    python -m benchmarks.preferences DATA --seeds 3

A user states distinct preferences from DATA/prefeval, then holds the first chat in DATA/beam, on programming.
Each request then opens a new session. No language model is used. A preference counts as present only if
the prompt has all of its words, as one entry or several; the share with most of them is given too.
"""

import argparse
import json
import random
import re
import statistics
import tempfile
from pathlib import Path

from benchmarks.serving import read_lines
from foreword import Foreword

USER = "user"
MOST = 0.5


def words(text):
    return set(re.findall(r"\w{4,}", text.lower()))


def shown_share(preference, request):
    """The share of the preference's words in memory entries that quote it."""
    blocks = [*request["system"], *(block for turn in request["messages"] for block in turn["content"])]
    entries = re.findall(r"^<\d{4}-[^>]*> (.+)$", "\n".join(block["text"] for block in blocks), re.MULTILINE)
    quoted = " ".join(entry for entry in entries if entry in preference)
    return len(words(quoted)) / len(words(preference))


def run(client, cases, history):
    for number, case in enumerate(cases):
        client.session(USER, f"stated-{number}").add(case["preference"])
    for session in dict.fromkeys(message["session_id"] for message in history):
        turns = [{"role": m["role"], "content": m["content"]} for m in history if m["session_id"] == session]
        client.add_messages(USER, session, turns)
    client.wait(3600)
    pinned = client.get_profile(USER)["pinned"]
    shares, tokens = [], []
    for number, case in enumerate(cases):
        chat = client.session(USER, f"request-{number}")
        chat.add(case["query"])
        context = chat.context()
        shares.append(shown_share(case["preference"], context.request))
        tokens.append(context.tokens)
        client.wait()
    return {
        "in_prompt": statistics.mean(share == 1 for share in shares),
        "mostly_in_prompt": statistics.mean(share > MOST for share in shares),
        "pinned": statistics.mean(any(m["text"] in case["preference"] for m in pinned) for case in cases),
        "pinned_tokens": statistics.mean(each["pinned"] for each in tokens),
        "recalled_tokens": statistics.mean(each["recalled"] for each in tokens),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preferences", type=int, default=150)
    parser.add_argument("--history", type=int, help="at most this many messages")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1)
    options = parser.parse_args()
    stated = (options.data / "prefeval/preferences.jsonl").read_bytes().splitlines()
    cases = {case["preference"]: case for case in map(json.loads, stated)}
    history = read_lines(options.data / "beam", "messages", users=1)[: options.history]
    runs = []
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        with tempfile.TemporaryDirectory() as folder, Foreword(data=folder) as client:
            runs.append(
                run(client, random.Random(seed).sample([*cases.values()], options.preferences), history)
            )
        print(
            json.dumps({"seed": seed} | {name: round(value, 3) for name, value in runs[-1].items()}),
            flush=True,
        )
    means = {name: round(statistics.mean(each[name] for each in runs), 3) for name in runs[0]}
    print(json.dumps({"seed": "mean", "history_messages": len(history)} | means))


if __name__ == "__main__":
    main()

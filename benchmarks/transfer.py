"""Time `foreword import` until stored, and `foreword export`, against a service that it starts.

python -m benchmarks.transfer [--messages 100000] [--sessions 200]
"""

import argparse
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.serving import Server, serve, timed

WORDS = "ferry garden ticket window harbour lantern meeting recipe bicycle invoice weather library".split()  # noqa: SIM905
# A child's peak memory starts at its parent's, so the command gets a small parent.
PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "foreword", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def write_transcript(path: Path, messages: int, sessions: int) -> None:
    """Sessions take turns line by line, as in a log."""
    choose = random.Random(0).choices
    with path.open("w") as file:
        for n in range(messages):
            role = ("user", "assistant")[n // sessions % 2]
            line = {"user_id": "ada", "session_id": f"s{n % sessions}", "role": role}
            print(json.dumps(line | {"content": f"Note {n}: {' '.join(choose(WORDS, k=10))}."}), file=file)


def measure(server: Server, label: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-c", PEAK, *arguments]
    seconds, peak = timed(subprocess.check_output, command, env=os.environ | server.environment)
    print(f"{label}: {seconds:.1f} s, {int(peak)} MB in the command")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=200)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, serve(Path(folder, "data")) as server:
        write_transcript(transcript := Path(folder, "in.jsonl"), options.messages, options.sessions)
        measure(server, "import", "import", transcript, "--no-wait")
        measure(server, "repeat", "import", transcript, "--no-wait")
        measure(server, "export", "export", "--user", "ada")


if __name__ == "__main__":
    main()

"""Time `foreword import` until stored, and `foreword export`, against a service that it starts.

python benchmarks/transfer.py [--messages 100000] [--sessions 200]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from foreword.local import served_url

WORDS = "ferry garden ticket window harbour lantern meeting recipe bicycle invoice weather library".split()  # noqa: SIM905
FOREWORD = [sys.executable, "-m", "foreword"]


def write_transcript(path: Path, messages: int, sessions: int) -> None:
    """Sessions take turns line by line, as in a log."""
    choose = random.Random(0).choices
    with path.open("w") as file:
        for n in range(messages):
            role = ("user", "assistant")[n // sessions % 2]
            line = {"user_id": "ada", "session_id": f"s{n % sessions}", "role": role}
            print(json.dumps(line | {"content": f"Note {n}: {' '.join(choose(WORDS, k=10))}."}), file=file)


def measure(label: str, output: Path, *arguments: object) -> None:
    started = time.perf_counter()
    with output.open("wb") as out:
        command = subprocess.Popen([*FOREWORD, *map(str, arguments)], stdout=out)
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    print(f"{label}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1024:.0f} MB in the command")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=200)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        data, transcript, log = folder / "data", folder / "in.jsonl", folder / "log"
        write_transcript(transcript, options.messages, options.sessions)
        with subprocess.Popen([*FOREWORD, "serve", "--data", data, "--port", "0"]) as service:
            try:
                while not served_url(data):
                    if service.poll() is not None:
                        sys.exit("the service did not start")
                    time.sleep(0.1)
                measure("import", log, "import", transcript, "--no-wait", "--data", data)
                measure("repeat", log, "import", transcript, "--no-wait", "--data", data)
                measure("export", folder / "ada.jsonl", "export", "--user", "ada", "--data", data)
            finally:
                service.terminate()


if __name__ == "__main__":
    main()

"""Time and peak memory of reading each kind of file for `foreword import`, at two sizes. Nothing is stored.

python -m benchmarks.reading [--messages 50000]
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from tests.transfer import samples

TURNS = 20
TEXT = "The ferry leaves the harbour at six, and the tickets are by the window. " * 7
READ = """
import resource, sys, time
from foreword.transfer.reading import read_records
from foreword.transfer.transcripts import Transcript
began = time.process_time()
count = sum(1 for _ in read_records(open(sys.argv[1], "rb"), sys.argv[1], Transcript("ada")))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
print(f"{count:,} records, {time.process_time() - began:.1f} s of CPU, {peak} MB")
"""


def listed(values: Iterator[object], opening: str = "[", closing: str = "]") -> Iterator[str]:
    """A document on one line, as the exports are."""
    yield opening
    for number, value in enumerate(values):
        yield "," * bool(number) + json.dumps(value)
    yield closing


def contents(messages: int) -> dict[str, Iterator[str]]:
    chats, every = range(messages // TURNS), range(messages)
    gpt = [samples.chatgpt_message("user", TEXT)] * TURNS
    claude = [samples.claude_ai_message(str(n), str(n - 1), "human", TEXT) for n in range(TURNS)]
    shared = [{"from": "human", "value": TEXT}] * TURNS
    code = (samples.claude_code_line(str(n), str(n - 1), "user", TEXT) for n in every)
    codex = (samples.codex_message("user", TEXT) if n else samples.codex()[0] for n in range(messages + 1))
    return {
        "chatgpt.json": listed(samples.chatgpt_chat(str(n), *gpt) for n in chats),
        "claude-ai.json": listed({"uuid": str(n), "chat_messages": claude} for n in chats),
        "sharegpt.json": listed({"id": n, "conversations": shared} for n in chats),
        "mem0.json": listed(({"id": n, "memory": TEXT} for n in every), '{"results":[', "]}"),
        "claude-code.jsonl": (json.dumps(line) + "\n" for line in code),
        "codex.jsonl": (json.dumps(line) + "\n" for line in codex),
        "table.csv": (
            f'{n // TURNS},user,"{TEXT}",{samples.WHEN}\n' if n else "session,role,content,at\n"
            for n in range(messages + 1)
        ),
    }


def measure(path: Path) -> None:
    figures = subprocess.check_output([sys.executable, "-c", READ, path], text=True)
    print(f"{path.name}, {path.stat().st_size / 2**20:.0f} MB: {figures}", end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=50_000)
    messages = parser.parse_args().messages
    for size in (messages, 4 * messages):
        with TemporaryDirectory() as folder:
            for name, pieces in contents(size).items():
                with (path := Path(folder, name)).open("w") as file:
                    file.writelines(pieces)
                measure(path)
            with ZipFile(path := Path(folder, "chatgpt.zip"), "w", ZIP_DEFLATED) as archive:
                archive.write(Path(folder, "chatgpt.json"), "conversations.json")
            measure(path)


if __name__ == "__main__":
    main()

"""Writes `0.1.0/misread.db.xz`, a backup of a store in which that release misread what a user said.

It is run as `recipe.py` is, and the same rule holds: never write the file again to make a test pass.
"""

import json
import tempfile
from pathlib import Path

from recipe import fact, save

from foreword.transfer.backup import back_up
from tests.harness import Service

SAID = [
    "I live in Leeds.",
    "I moved to Marketing.",  # retires the one before
    "Just finished moving house, I'm in the attic flat now.",  # clipped
    "im allergic to peanuts",  # missed
    "I'd rather you didn't use emoji.",
    "I have a dog and I work night shifts.",  # the rest are corrected below
    "I play the oboe and I work at Acme.",
    "I own a canoe and I love liquorice.",
    "Our standup is at 9:00.",
    "Standup moved to 10:30.",
]


def main(folder):
    with Service(folder / "data") as service:
        for day, words in enumerate(SAID, 1):
            service.say(words, session=f"day{day}", at=f"2025-01-{day:02}T10:00:00Z")
            service.settle()
        service.call("DELETE", f"memories/{fact(service, 'a dog')}")
        service.call("PATCH", f"memories/{fact(service, 'Acme')}", json={"text": "I work at Initech."})
        service.post("feedback", verdict="wrong", memory_id=fact(service, "liquorice"))
        service.post(f"memories/{fact(service, '10:30')}/undo")
        service.settle()
        save("misread.json", json.dumps(service.memories(status="any")).encode())
        back_up(service.engine.db, folder / "backup.db")
    save("misread.db", (folder / "backup.db").read_bytes())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

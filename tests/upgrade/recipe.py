"""Writes the files in `0.1.0/` with that release's own code, which is commit 4552431.

    git worktree add /tmp/foreword-0.1.0 4552431
    PYTHONPATH=/tmp/foreword-0.1.0/src:/tmp/foreword-0.1.0 .venv/bin/python tests/upgrade/recipe.py

The files stand for what users hold. Never write them again to make a test pass.
"""

import base64
import json
import lzma
import subprocess
import tempfile
from pathlib import Path

from foreword.settings import Settings
from foreword.transfer.backup import back_up
from foreword.transfer.restore import restore
from tests.harness import Service, chatter
from tests.services import Postgres, _program

OUT = Path(__file__).parent / "0.1.0"
SKILL = "---\nname: packing\ndescription: How to pack for a trip.\n---\nRoll the shirts. See list.md.\n"
WEATHER = {"name": "weather", "description": "A forecast.", "input_schema": {"type": "object"}}
CALLER = {"system": "You are a travel agent.", "tools": [WEATHER], "memory_tools": True}


def fact(service, words):
    [found] = [m for m in service.memories() if words in m["text"] and m["form"] != "passage"]
    return found["id"]


def tell_and_correct(service):
    """Gives the ids of the memories that something was done to."""
    said = [
        "I am allergic to peanuts.",
        "Our standup is at 9:00.",
        "I love coffee.",
        "I work at Acme.",
        "I have a cat called Miso.",
        "I play the oboe.",
        "I always want answers in metric units.",
    ]
    service.say(*said, session="about", at="2025-01-05T10:00:00Z")
    service.say({"id": "regret", "content": "I keep a diary under the tamarind tree."}, session="about")
    service.say("I collect theremins.", session="dropped")
    service.settle()
    ids = {"replaced": fact(service, "9:00"), "restored": fact(service, "love coffee")}
    changes = ("Standup moved to 10:30.", "I don't like coffee anymore.")
    service.say(*changes, session="later", at="2025-03-01T10:00:00Z")
    service.settle()
    ids |= {"replacement": fact(service, "10:30"), "edited": fact(service, "Acme")}
    ids |= {"deleted": fact(service, "Miso"), "withdrawn": fact(service, "oboe")}
    ids["redacted receipt"] = service.ask("Where do I keep my diary?", "nosy")["receipt_id"]
    service.post(f"memories/{ids['restored']}/undo")
    service.call("DELETE", f"memories/{ids['deleted']}")
    service.post("erase", user_id="ada", session_id="about", message_id="regret")
    service.post("erase", user_id="ada", session_id="dropped")
    service.ask("Where do I work, and what do I play?", "before")  # its receipt keeps the old wording
    service.call("PATCH", f"memories/{ids['edited']}", json={"text": "Works at Initech as a welder."})
    service.settle()
    return ids


def write_as_application(service):
    files = {"SKILL.md": SKILL, "list.md": "Socks, a towel."}
    service.post("skills", files={path: base64.b64encode(t.encode()).decode() for path, t in files.items()})
    service.post("skills/enable", name="packing")
    service.remember("Window", slot="seat", at="2025-01-01T00:00:00Z")
    service.remember("Aisle", slot="seat", at="2025-02-01T00:00:00Z")
    service.remember("The kiln fires on Thursdays.", metadata={"room": 4}, expires_at="2150-01-01T00:00:00Z")
    notes = {"user_id": "ada", "name": "daily", "text": "- Call the embassy\n", "version": 0}
    service.call("PUT", "notes", json=notes)
    entities = [{"name": "Mira", "type": "person", "description": "Ada's sister"}]
    edges = [{"source": "Mira", "type": "lives in", "target": "Porto"}]
    service.post("graph", user_id="ada", entities=entities, edges=edges)
    service.post("review", user_id="ada", text="Might be learning Basque.")
    service.post(f"review/{service.post('review', user_id='ada', text='Owns a zeppelin.')['id']}/reject")
    service.call("PATCH", "policy", json={"recall_tokens": 1500})
    service.call("PUT", "retention", json={"user_id": "ada", "max_age_days": 36500})
    service.settle()


def converse(service):
    service.say("The ferry to Åland leaves at dawn, and 渡轮 means ferry.", session="long")
    service.say(*chatter(23, start=1), session="long")
    service.settle()
    service.ask("When does the ferry leave?", "long")
    service.say("When does the kiln fire, and will it rain in Porto?", session="trip")
    service.context(session="trip", **CALLER)
    search = {"name": "memory_search", "input": {"query": "kiln"}}
    calls = [
        {"type": "thinking", "thinking": "Two lookups.", "signature": "c2lnbmVk"},
        {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Porto"}},
        {"type": "tool_use", "id": "toolu_2", **search},
    ]
    found = service.post("tools", user_id="ada", session_id="trip", **search)["content"]
    results = [
        {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Drizzle over the Douro, 14 degrees."},
        {"type": "tool_result", "tool_use_id": "toolu_2", "content": found},
    ]
    service.say({"role": "assistant", "content": calls}, results, session="trip")
    service.context(session="trip", **CALLER)
    service.say({"role": "assistant", "content": "On Thursdays. Take an umbrella."}, session="trip")
    service.ask("Which snacks are safe for me?", "trip", **CALLER)
    service.say("I restore harpsichords.", user="bo")
    service.say("I breed axolotls.", user="cy")
    service.settle()


def leave_work_pending(service):
    service.say("I am vegetarian.", "My kayak is yellow.", session="pending")
    service.post("erase", user_id="cy")
    for job in ("reindex", "consolidate"):
        service.post(f"jobs/{job}")


def complain(service, ids):
    """Done after the export, which this release cannot write for a user who has complained."""
    service.post("feedback", verdict="wrong", memory_id=ids["withdrawn"])
    first = service.get("receipts", user_id="ada", session_id="trip")["results"][-1]
    ids["complained of"] = service.post("feedback", verdict="wrong", receipt_id=first["id"])["memories"][0]


def look(service):
    """What the release itself answers."""
    sessions = [each["session_id"] for each in service.get("sessions", user_id="ada")["results"]]
    listed = [service.get("receipts", user_id="ada", session_id=name)["results"] for name in sessions]
    return {
        "sessions": {name: service.get(f"sessions/{name}", user_id="ada", limit=100) for name in sessions},
        "receipts": [service.get(f"receipts/{each['id']}") for its in listed for each in its],
        "memories": service.memories(status="any"),
        "status": service.get("status"),
    }


def save(name, content):
    (OUT / f"{name}.xz").write_bytes(lzma.compress(content))


def main(folder):
    with Service(folder / "data") as service:
        seen = {"ids": tell_and_correct(service), "caller": CALLER}
        write_as_application(service)
        converse(service)
        seen["keys"] = {"ada's": service.key("default", "ada", read_only=True), "acme": service.key("acme")}
        memory = {"user_id": "ada", "text": "Another tenant's Ada."}
        service.call("POST", "memories", json=memory, headers=seen["keys"]["acme"])
        service.settle()
    with Service(folder / "data", workers=False) as service:
        leave_work_pending(service)
        save("export.jsonl", service.http.get("/v1/export", params={"user_id": "ada"}).content)
        complain(service, seen["ids"])
        seen |= look(service) | {"at": service.now().isoformat()}
        back_up(service.engine.db, folder / "backup.db")
    save("seen.json", json.dumps(seen).encode())
    save("backup.db", (folder / "backup.db").read_bytes())
    packing = ["tar", "--sparse", "--owner=0", "--group=0", "-cC", folder, "data"]
    save("folder.tar", subprocess.check_output(packing))
    with Postgres() as postgres:
        url = postgres.create_database()
        settings = Settings(data=folder / "unused").model_copy(update={"database_url": url})
        restore(settings, folder / "backup.db", [], replace=False)
        dumping = [_program("pg_dump"), "--no-owner", "--inserts", url.replace("+psycopg", "")]
        lines = subprocess.check_output(dumping).splitlines(keepends=True)
        save("postgresql.sql", b"".join(line for line in lines if not line.startswith(b"\\")))


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

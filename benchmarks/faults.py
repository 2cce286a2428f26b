"""Break a real fleet again and again under steady writes and erasures, then check that nothing was lost.

    python -m benchmarks.faults --faults 200 --seed 1

The seed fixes the faults, their order and the pauses; which request meets which fault is up to the machine.
Qdrant is the tests' stand-in. PostgreSQL runs with `fsync` on, though the machine never loses power. Its
files are on a small disk of their own, to be filled, and mounting that takes root.
"""

import argparse
import json
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import httpx2
import psycopg

from benchmarks.disks import filled, small_disk
from tests.fleet.harness import Fleet
from tests.services import Postgres, eventually

FAULTS = (
    "kill worker",
    "kill API",
    "kill beat",
    "flush Redis",
    "restart Redis",
    "restart PostgreSQL",
    "wipe Qdrant",
    "freeze PostgreSQL",
    "jump the clock",
    "fill the disk",
)
THINGS = ("kettle", "bicycle", "lantern", "atlas", "violin", "ladder", "teapot", "compass", "hammock")
COLLECTION = "handbook"
SCOPES = {"s0": "home", "s2": "home", "s3": "work"}  # by session
WRITERS = 2
MESSAGES_A_USER = 24
SETTINGS = {"lease_seconds": 3, "retry_seconds": 0.1}
YEAR_SECONDS = 365 * 24 * 3600


class SkewedFleet(Fleet):
    """Its processes share a clock that can be set."""

    def spawn(self, _module, *arguments, **options):
        return super().spawn("benchmarks.skewed", *arguments, **options)

    def environment(self, **settings):
        inherited = super().environment(**settings)
        paths = filter(None, [inherited.get("PYTHONPATH"), str(Path(__file__).parent.parent)])
        return inherited | {"PYTHONPATH": os.pathsep.join(paths)}

    def set_clock(self, seconds_ahead):
        (self.folder / "skew").write_text(str(seconds_ahead))


@dataclass
class Writer:
    """A client that repeats each call until it is acknowledged, and remembers what it was promised."""

    fleet: Fleet
    name: str
    chance: random.Random
    stopping: threading.Event
    kept: dict = field(default_factory=dict)  # (user, session, id): text
    erased: dict = field(default_factory=dict)
    scopes_erased: int = 0
    documents: dict = field(default_factory=dict)  # name: its one passage, in the collection
    replaced: list = field(default_factory=list)  # passages since replaced or deleted
    repeats: Counter = field(default_factory=Counter)  # by what the last try got

    def run(self):
        for number in count():
            if self.stopping.wait(0.1):
                return
            user, session = f"{self.name}-{number // MESSAGES_A_USER}", f"s{number // 6 % 4}"
            self._write(user, session, f"m{number}")
            if self.chance.random() < 0.1:
                self._erase(self.chance.choice(list(self.kept))[: self.chance.choice([1, 2, 2, *[3] * 17])])
            if number % 30 == 2:
                self._erase_scope(user, "home")
            if number % 4 == 0:
                self._revise(user, session, f"{self.name}-{self.chance.randrange(5)}.md", f"d{number}")
            if self.chance.random() < 0.02:
                self._post(f"jobs/{self.chance.choice(['compress', 'consolidate', 'expire'])}")

    def _write(self, user, session, id):
        text = f"I keep the {self.chance.choice(THINGS)} in locker {self.name}{id}x."
        message = {"id": id, "role": "user", "content": text}
        self._post(
            "messages", user_id=user, session_id=session, scope=SCOPES.get(session), messages=[message]
        )
        self.kept[user, session, id] = text

    def _erase(self, target):
        self._post("erase", **dict(zip(("user_id", "session_id", "message_id"), target, strict=False)))
        self._note_erased(target)

    def _erase_scope(self, user, scope):
        self._post("erase", user_id=user, scope=scope)
        self.scopes_erased += 1
        for session in (session for session in SCOPES if SCOPES[session] == scope):
            self._note_erased((user, session))

    def _note_erased(self, target):
        for place in [place for place in self.kept if place[: len(target)] == target]:
            self.erased[place] = self.kept.pop(place)

    def _revise(self, user, session, name, id):
        """A user's prompt draws on the collection, and then one of its documents is replaced or deleted."""
        self._post("context", user_id=user, session_id=session, collections=[COLLECTION])
        document = {"collection": COLLECTION, "name": name}
        if name in self.documents:
            self.replaced.append(self.documents.pop(name))
            if self.chance.random() < 0.3:
                self._send("DELETE", "documents", params=document)
                return
        text = f"The spare {self.chance.choice(THINGS)} is in locker {self.name}{id}x."
        self._send("PUT", "documents", json=document | {"text": text})
        self.documents[name] = text

    def _post(self, path, **body):
        return self._send("POST", path, json=body)

    def _send(self, method, path, **options):
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            try:
                response = self.fleet.http.request(method, f"/v1/{path}", **options)
                if method == "DELETE" and response.status_code == 404:  # an earlier try's reply was lost
                    return response
                if response.status_code not in (503, 507):
                    return response.raise_for_status()
                self.repeats[str(response.status_code)] += 1
            except httpx2.TransportError:
                self.repeats["no reply"] += 1
            time.sleep(0.2)
        raise TimeoutError(f"the fleet did not acknowledge {path} in five minutes")


def inflict(fleet, fault, chance):
    """Gives whether a worker was killed while work was leased."""
    in_mid_job = False
    match fault:
        case "kill worker":
            worker = fleet.workers.pop(0).wait_ready()  # they take turns
            fleet.workers.append(worker)
            in_mid_job = _await_lease(fleet)
            _replace(worker)
        case "kill API":
            _replace(fleet.api).wait_ready()  # or the next faults would meet no writes
        case "kill beat":
            _replace(fleet.beats[0].wait_ready())
        case "flush Redis":
            fleet.redis.flush()
        case "restart Redis":
            fleet.redis.restart()
        case "restart PostgreSQL":
            fleet.postgres.stop_signal = chance.choice([signal.SIGINT, signal.SIGQUIT])  # clean, or a crash
            fleet.postgres.restart()
        case "wipe Qdrant":
            fleet.qdrant.wipe()
        case "freeze PostgreSQL":
            with fleet.postgres.frozen():
                time.sleep(chance.uniform(1, 8))  # on either side of the time that the fleet waits
        case "jump the clock":
            fleet.set_clock(chance.choice([YEAR_SECONDS, -YEAR_SECONDS]))
            time.sleep(chance.uniform(1, 3))
            fleet.set_clock(0)
        case "fill the disk":
            with filled(fleet.postgres.parent):
                time.sleep(chance.uniform(1, 4))
            eventually(lambda: _has_recovered(fleet), "PostgreSQL", timeout=120)
    return in_mid_job


def _has_recovered(fleet):
    """PostgreSQL stops if its log cannot grow, and a supervisor would then start it again."""
    if not fleet.postgres.is_running():
        fleet.postgres.restart()
    with suppress(psycopg.OperationalError):
        return fleet.sql("SELECT 1")
    return False


def _await_lease(fleet):
    """Jobs take milliseconds, so a kill at a random moment would seldom meet one."""
    deadline = time.monotonic() + 1
    with fleet.connect(autocommit=True) as connection:
        while time.monotonic() < deadline:
            if connection.execute("SELECT 1 FROM work WHERE lease IS NOT NULL AND due_at > now()").fetchone():
                return True
            time.sleep(0.002)
    return False


def _replace(process):
    process.kill()
    process.start()
    return process


def _is_settled(fleet):
    [(pending, signed)] = fleet.sql(
        "SELECT (SELECT count(*) FROM work WHERE NOT failed), count(*) FROM signatures"
    )
    return not pending and fleet.points() >= signed


def _stored_text(fleet):
    """Every text column of every table."""
    columns = "SELECT table_name, column_name FROM information_schema.columns"
    columns += " WHERE table_schema = 'public' AND data_type IN ('text', 'character varying')"
    rows = (fleet.sql(f'SELECT "{column}" FROM "{table}"') for table, column in fleet.sql(columns))
    return "\n".join(text for found in rows for (text,) in found if text)


def _is_found(fleet, place, text):
    user, session, id = place
    results = fleet.search(text, user=user, limit=5)
    return any({"session_id": session, "message_id": id} in result["sources"] for result in results)


def verify(fleet, kept, erased):
    """How often each promise was broken."""
    listed = "SELECT u.name, s.name, m.name, m.content FROM messages m JOIN sessions s ON s.id = m.session"
    stored = Counter(
        (row[:3], json.loads(row[3]))
        for row in fleet.sql(f"{listed} JOIN users u ON u.id = m.owner WHERE m.digest IS NOT NULL")
    )
    passages = Counter(text for (text,) in fleet.sql("SELECT text FROM memories WHERE form = 'passage'"))
    everything = _stored_text(fleet)
    logs = "".join(process.log.read_text() for process in fleet.processes)
    return {
        "not stored once": sum(stored[item] != 1 or passages[item[1]] != 1 for item in kept.items()),
        "stored unasked": len(stored.keys() - kept.items()),
        "not indexed": fleet.sql("SELECT count(*) FROM memories WHERE unindexed")[0][0],
        "not searchable": sum(not _is_found(fleet, *item) for item in kept.items()),
        "erased but stored": sum(text.split()[-1][:-1] in everything for text in erased.values()),
        "erased but found": sum(_is_found(fleet, *item) for item in erased.items()),
        "erased but in Qdrant": max(fleet.points() - fleet.sql("SELECT count(*) FROM memories")[0][0], 0),
        "jobs unfinished": fleet.sql("SELECT count(*) FROM work WHERE NOT failed")[0][0],
        "jobs failed": int(fleet.metric("foreword_job_runs_total", outcome="failed")),
        "processes dead": sum(process.popen.poll() is not None for process in fleet.processes),
        "text in logs": logs.count("in locker"),
    }


def verify_documents(fleet, writers):
    kept = [item for writer in writers for item in writer.documents.items()]
    stored = Counter(fleet.sql("SELECT document, text FROM memories WHERE document IS NOT NULL"))
    everything = _stored_text(fleet)

    def is_found(text):
        return any(hit["text"] == text for hit in fleet.search(text, user="reader", collections=[COLLECTION]))

    return {
        "documents not as last put": (Counter(kept) - stored).total() + (stored - Counter(kept)).total(),
        "documents not searchable": sum(not is_found(text) for _, text in kept),
        "replaced but stored": sum(text in everything for writer in writers for text in writer.replaced),
    }


def run(fleet, faults, seed, kinds=FAULTS):
    chance, stopping = random.Random(seed), threading.Event()
    plan = [kinds[number % len(kinds)] for number in range(faults)]
    chance.shuffle(plan)
    writers = [Writer(fleet, f"w{n}", random.Random(f"{seed} {n}"), stopping) for n in range(WRITERS)]
    started, in_mid_job = time.monotonic(), 0
    with ThreadPoolExecutor() as pool:
        writing = [pool.submit(writer.run) for writer in writers]
        try:
            for number, fault in enumerate(plan, 1):
                time.sleep(chance.uniform(0.1, 1))
                print(f"{number}/{faults} {fault}", file=sys.stderr)
                in_mid_job += inflict(fleet, fault, chance)
                for process in fleet.processes:
                    process.is_ready()  # fails if one has died by itself
        finally:
            stopping.set()
        for writer in writing:
            writer.result()
    stopped = time.monotonic()
    for process in fleet.processes:
        process.wait_ready()
    eventually(lambda: _is_settled(fleet), "the fleet to recover", timeout=300)
    recovered = time.monotonic()
    kept = {place: text for writer in writers for place, text in writer.kept.items()}
    erased = {place: text for writer in writers for place, text in writer.erased.items()}
    errors = (
        r for process in fleet.processes for r in process.records() if r["level"] in ("error", "critical")
    )
    return {
        "faults": dict(Counter(plan)),
        "workers killed while a job was leased": in_mid_job,
        "seconds of faults": round(stopped - started),
        "seconds to recover": round(recovered - stopped, 1),
        "messages kept": len(kept),
        "messages erased": len(erased),
        "scopes erased": sum(writer.scopes_erased for writer in writers),
        "documents replaced or deleted": sum(len(writer.replaced) for writer in writers),
        "calls repeated": dict(sum((writer.repeats for writer in writers), Counter())),
        "jobs done": int(fleet.metric("foreword_job_runs_total", outcome="success")),
        "jobs retried": int(fleet.metric("foreword_job_runs_total", outcome="retry")),
        "errors logged": dict(Counter(f"{r['logger']}: {r.get('error', r['message'])}" for r in errors)),
        "broken": verify(fleet, kept, erased) | verify_documents(fleet, writers),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with (
        small_disk(1024) as disk,
        Postgres(fsync=True, parent=disk) as postgres,
        SkewedFleet(workers=2, postgres=postgres, **SETTINGS) as fleet,
    ):
        try:
            report = run(fleet, options.faults, options.seed)
        finally:
            lines = Counter(
                f"{r['level']} {r['message']}" for process in fleet.processes for r in process.records()
            )
            print(*(f"{n:6} {line}" for line, n in lines.most_common()), sep="\n", file=sys.stderr)
    print(json.dumps(report, indent=2))
    return any(report["broken"].values())


if __name__ == "__main__":
    sys.exit(main())

"""Mixed clients on a large embedded store, and a small tenant beside a heavy one.

    python -m benchmarks.mixed           # 400 MB, 48 clients for a minute, then the two tenants
    python -m benchmarks.mixed --tiny    # only shows that it runs

The store is one user of 1,000 messages, copied in SQL until the file is large enough. The clients write, ask
for contexts, edit, delete and erase, each as soon as its last request is answered. Two share each user.
The exit status is 1 if a context got 409, a request got 5xx, a write took over a second, or the small
tenant's median was over twice what it is alone.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median

from sqlalchemy import func, literal, select

from benchmarks.load import message, percentiles, question
from benchmarks.serving import KEY, serve
from foreword.settings import Settings
from foreword.store import tables
from foreword.store.access import create_key
from foreword.store.keys import message_key
from foreword.store.opening import SQLITE_FILE, open_database
from foreword.store.users import Access, ensure_user

SESSION_MESSAGES = 50
ACTIONS = {"write": 40, "context": 35, "edit": 10, "delete": 8, "erase a session": 6, "erase a user": 1}


class Client:
    """Keeps each kind of request's seconds and statuses."""

    def __init__(self, server_url, key=KEY):
        self._connection = HTTPConnection(server_url.removeprefix("http://"), timeout=600)
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.seconds, self.statuses = defaultdict(list), Counter()

    def send(self, kind, method, path, **body):
        encoded, started = json.dumps(body).encode() if body else None, time.perf_counter()
        self._connection.request(method, f"/v1/{path}", encoded, self._headers)
        response = self._connection.getresponse()
        reply = response.read()
        self.seconds[kind].append(time.perf_counter() - started)
        self.statuses[kind, response.status] += 1
        return json.loads(reply) if response.status == 200 else None

    def say(self, user, session, *messages):
        return self.send("write", "POST", "messages", user_id=user, session_id=session, messages=messages)


def build(data, megabytes, sessions):
    """Gives the number of users, and keys for the two other tenants."""
    with serve(data) as server:
        for session in range(sessions):
            turns = [message(number) for number in range(SESSION_MESSAGES)]
            server.call("messages", {"user_id": "u0", "session_id": f"s{session}", "messages": turns})
        server.wait()
    with closing(open_database(Settings(data=data))) as db, db.write() as connection:
        owner, span = connection.execute(
            select(tables.sessions.c.owner, func.max(tables.sessions.c.id))
        ).one()
        for users in count(1):
            if connection.exec_driver_sql("PRAGMA page_count").scalar() * 4096 >= megabytes * 1e6:
                break
            copy = ensure_user(connection, Access(), f"u{users}", datetime.now(UTC))
            copy_user(connection, owner, copy.id, users * span)
        keys = [
            create_key(connection, Access(name), name, datetime.now(UTC))[1] for name in ("small", "heavy")
        ]
    shutil.rmtree(data / "index")  # the next start fills it from the signatures
    return users, keys


def copy_user(connection, owner, copy, sessions_ahead):
    keys_ahead = message_key(sessions_ahead, 0)
    ahead = {"sessions.id": sessions_ahead, "messages.key": keys_ahead, "memories.key": keys_ahead}
    ahead |= dict.fromkeys(("events.memory", "memories.replaced_by"), keys_ahead)
    for table in tables.metadata.sorted_tables:
        if "owner" in table.c and table.name not in ("work", "lines", "receipts", "proposals"):
            values = {"owner": literal(copy)}
            for column in table.c:
                names = {str(column), *(key.target_fullname for key in column.foreign_keys)} & ahead.keys()
                if names:
                    values[column.name] = column + ahead[names.pop()]
                elif column.name not in ("id", "owner"):
                    values[column.name] = column
            rows = select(*values.values()).where(table.c.owner == owner)
            connection.execute(table.insert().from_select(list(values), rows))


def mix(url, number, users, sessions, until):
    client, chance = Client(url), random.Random(number)
    user, live = f"u{number // 2 % users}", f"live{number}"
    for turn in count():
        if time.monotonic() > until:
            break
        match action := chance.choices(list(ACTIONS), ACTIONS.values())[0]:
            case "write":
                client.say(user, live, message(turn))
            case "context":
                client.say(user, live, {"role": "user", "content": question()})
                client.send(action, "POST", "context", user_id=user, session_id=live)
            case "edit" | "delete":
                listed = client.send("list", "GET", f"memories?user_id={user}&limit=30")
                for memory in (
                    chance.sample(listed["results"], min(len(listed["results"]), 1)) if listed else ()
                ):
                    edit = {"text": message(0)["content"]} if action == "edit" else {}
                    client.send(action, "PATCH" if edit else "DELETE", f"memories/{memory['id']}", **edit)
            case "erase a session":
                client.send(
                    action, "POST", "erase", user_id=user, session_id=f"s{chance.randrange(sessions)}"
                )
            case "erase a user":
                client.send(action, "POST", "erase", user_id=f"u{chance.randrange(users // 2, users)}")
    return client


def mixed_clients(url, clients, users, sessions, seconds):
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(clients) as pool:
        ended = list(pool.map(lambda number: mix(url, number, users, sessions, until), range(clients)))
    statuses, report = sum((client.statuses for client in ended), Counter()), {}
    for kind in sorted({kind for kind, _ in statuses}):
        taken = [each for client in ended for each in client.seconds[kind]]
        by_status = {status: n for (its, status), n in statuses.items() if its == kind}
        report[kind] = percentiles(taken) | {"max_ms": round(1000 * max(taken)), "statuses": by_status}
    return report


def heavy_import(url, key, messages):
    """In one request, and from a process of its own, so as not to slow the timing."""
    long = [" ".join(message(0)["content"] for _ in range(260))[:32_000] for _ in range(messages)]
    turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(long)]
    client = Client(url, key)
    assert client.say("heavy", "import", *turns), client.statuses
    return client.seconds["write"][0]


def small_tenant(url, key, name, goes_on):
    """A turn a few times a second: a write, a context, and the wait until the message is indexed."""
    client, indexed = Client(url, key), []
    for turn in count():
        if not goes_on(turn):
            break
        started, session = time.perf_counter(), f"{name}{turn // 10}"
        assert client.say(name, session, {"role": "user", "content": question()})
        assert client.send("context", "POST", "context", user_id=name, session_id=session)
        while client.send("status", "GET", "status")["jobs"]["index"]["pending"]:
            time.sleep(0.02)
        indexed.append(time.perf_counter() - started)
        time.sleep(0.2)
    seconds = {"write": client.seconds["write"], "context": client.seconds["context"], "indexed": indexed}
    return {
        kind: {"p50_ms": round(1000 * median(taken), 1), "max_ms": round(1000 * max(taken))}
        for kind, taken in seconds.items()
    }


def two_tenants(url, keys, messages, turns):
    alone = small_tenant(url, keys[0], "alone", lambda turn: turn < turns)
    with ProcessPoolExecutor(1) as pool:
        importing = pool.submit(heavy_import, url, keys[1], messages)
        beside = small_tenant(url, keys[0], "beside", lambda turn: turn < turns or not importing.done())
    left = Client(url, keys[1]).send("status", "GET", "status")["pending"]
    return {"alone": alone, "beside": beside, "import_s": round(importing.result(), 1), "its_work_left": left}


def misses(mixed, tenants):
    writes = [mixed["write"]["max_ms"], tenants["beside"]["write"]["max_ms"]]
    ratios = [tenants["beside"][k]["p50_ms"] / tenants["alone"][k]["p50_ms"] for k in ("write", "context")]
    checks = {
        "a context got 409": 409 in mixed["context"]["statuses"],
        "a request got 5xx": any(status >= 500 for kind in mixed.values() for status in kind["statuses"]),
        "a write took over a second": max(writes) > 1000,
        "the small tenant's median more than doubled": max(ratios) > 2,
    }
    return [miss for miss, happened in checks.items() if happened]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--heavy", type=int, help="messages of 32,000 characters in the import")
    chosen = parser.parse_args()
    megabytes, sessions, clients, seconds, heavy, turns = (
        (5, 2, 8, 4, 30, 20) if chosen.tiny else (400, 20, 48, 60, 1000, 100)
    )
    with tempfile.TemporaryDirectory() as folder:
        users, keys = build(data := Path(folder), megabytes, sessions)
        report = {"users": users, "megabytes": round((data / SQLITE_FILE).stat().st_size / 1e6)}
        with serve(data) as server:
            url = server.environment["FOREWORD_URL"]
            report["mixed"] = mixed_clients(url, clients, users, sessions, seconds)
            server.wait()
            report["tenants"] = two_tenants(url, keys, chosen.heavy or heavy, turns)
    report["misses"] = misses(report["mixed"], report["tenants"])
    print(json.dumps(report, indent=2))
    sys.exit(bool(report["misses"]))


if __name__ == "__main__":
    main()

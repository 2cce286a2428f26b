"""No byte of removed text stays in a data folder, and removing it costs in proportion."""

import inspect
import random
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from foreword.store import scrubber
from foreword.store.sqlite import SQLite
from tests.harness import Service
from tests.services import eventually
from tests.upgrade.released import serve, unpack_folder

TRIALS = 20


def marks(folder):
    """Another process reads the files, since closing one here would drop SQLite's locks on it."""
    files = folder.glob("*.db*")
    found = subprocess.run(["grep", "-hoaE", "zq[0-9]+qz", *files], capture_output=True, check=False).stdout
    return set(map(int, re.findall(rb"\d+", found)))


def churn(execute, seed):
    """Fills a table in a random order, deletes most of it in another, and gives the marks that are kept."""
    rng = random.Random(seed)
    ids = rng.sample(range(10**6), 400)
    execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, text TEXT)")
    execute("CREATE INDEX by_text ON rows (text)")
    for id in ids:
        execute("INSERT INTO rows VALUES (?, ?)", (id, f"zq{id}qz " * rng.choice([1, 5, 20, 20, 40, 600])))
    rng.shuffle(ids)
    for id in ids[150:]:
        execute("DELETE FROM rows WHERE id = ?", (id,))
    return set(ids[:150])


def churn_with_secure_delete_alone(file, seed):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON")
        with connection:
            return churn(connection.execute, seed)


def scrub(database):
    while (wait := database.scrub()) is not None:
        time.sleep(wait.total_seconds())


def is_whole(database):
    with database.read() as connection:
        return connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


@pytest.fixture
def database(tmp_path):
    with closing(SQLite(tmp_path / "store.db")) as database:
        with database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE other (text TEXT)")
        scrub(database)
        yield database


def test_secure_delete_alone_leaves_copies_and_a_scrub_does_not(tmp_path, database):
    leaky = 0
    (control := tmp_path / "control").mkdir()
    for seed in range(TRIALS):
        kept = churn_with_secure_delete_alone(control / "store.db", seed)
        leaky += marks(control) != kept
        (control / "store.db").unlink()

        with database.write() as connection:
            connection.exec_driver_sql("DROP TABLE IF EXISTS rows")
            churn(connection.exec_driver_sql, seed)
        assert not database.needs_scrub()  # so only the log's pages are cleared
        scrub(database)
        assert marks(tmp_path) == kept, seed
        assert is_whole(database)
    assert leaky > TRIALS / 2


def test_pages_that_left_the_log_before_the_deletion_are_clean_too(tmp_path, database, monkeypatch):
    monkeypatch.setattr("foreword.store.sqlite.LOG_BYTES", 200_000)
    monkeypatch.setattr("foreword.store.sqlite.LOOK_SECONDS", 0)
    monkeypatch.setattr("foreword.store.sqlite.SCRUB_SHARE", 1)

    def execute(*statement):
        with database.write(durable=False) as connection:
            connection.exec_driver_sql(*statement)

    kept = churn(execute, 1)
    assert marks(tmp_path) != kept
    scrub(database)
    assert marks(tmp_path) == kept
    assert is_whole(database)


def test_each_kind_of_removal_leaves_no_byte(tmp_path):
    rng, numbers, sessions = random.Random(4), iter(range(10**6)), {f"s{n}": [] for n in range(10)}

    def marked():
        return (number := next(numbers)), "Is " + f"zq{number}qz " * rng.choice([1, 1, 35, 50]) + "in?"

    with Service(tmp_path) as service:
        for _ in range(6):
            for session, said in sessions.items():
                turns = dict(marked() for _ in range(5))
                service.say(
                    *({"id": str(n), "content": text} for n, text in turns.items()),
                    session=session,
                    role="assistant",
                )
                said += turns
        until = (service.now() + timedelta(days=1)).isoformat()
        for _ in range(120):
            number, text = marked()
            service.remember(f"zq{number}qz", metadata={"more": text}, expires_at=until)
        service.advance(days=2)

        def expire():
            service.run("expire")

        def delete():
            found = [memory for memory in service.memories() if memory["sources"]]
            for memory in rng.sample(found, 60):
                service.call("DELETE", f"memories/{memory['id']}")
                sessions[memory["sources"][0]["session_id"]].remove(int(memory["sources"][0]["message_id"]))

        def erase():
            service.post("erase", user_id="ada", session_id="s1")
            del sessions["s1"]
            for session, said in sessions.items():
                for number in rng.sample(said, 5):
                    service.post("erase", user_id="ada", session_id=session, message_id=str(number))
                    said.remove(number)

        def rewind():
            for session, said in sessions.items():
                service.post("rewind", user_id="ada", session_id=session, message_id=str(said[5]))
                del said[6:]

        for remove in (expire, delete, erase, rewind):
            remove()
            service.settle()
            assert marks(tmp_path) == {number for said in sessions.values() for number in said}, remove


def test_a_scrub_reads_and_writes_only_what_changed(tmp_path, database):
    io = Path(f"/proc/{database._scrubber.pid}/io")

    def traffic():
        counters = dict(line.split(": ") for line in io.read_text().splitlines())
        return int(counters["rchar"]) + int(counters["wchar"])

    with database.write() as connection:
        connection.exec_driver_sql(
            "INSERT INTO other VALUES (?)", [(f"zq{n}qz " * 100,) for n in range(20_000)]
        )
    scrub(database)
    before = traffic()
    with database.write() as connection:
        connection.exec_driver_sql("DELETE FROM other WHERE rowid = 7001")
    scrub(database)
    assert traffic() - before < database.file.stat().st_size / 100


def test_a_long_read_holds_up_the_purge_and_nothing_else(sqlite_service):
    service = sqlite_service
    first, _ = service.say("The kayak is yellow.", "The walrus ate my hat.")
    service.settle()
    with service.engine.db.read() as backup:
        backup.exec_driver_sql("BEGIN")
        backup.exec_driver_sql("SELECT * FROM messages").all()
        service.post("rewind", user_id="ada", session_id="s1", message_id=first)
        runs = {"job": "purge", "outcome": "success"}
        eventually(lambda: service.metric("foreword_job_runs_total", **runs) > 3, "several tries")
        assert service.ask("What colour is the kayak?", "s2")["receipt_id"]
        assert service.get("status")["jobs"]["purge"]["pending"]
    assert not service.stores("walrus")


KILLED_WRITER = f"""
import os, pathlib, random, sys
from foreword.store.sqlite import SQLite
{inspect.getsource(churn)}
database = SQLite(pathlib.Path(sys.argv[1]))
with database.write() as connection:
    churn(connection.exec_driver_sql, 1)
database._ask_scrubber("TRUNCATE")  # it has copied the log, and cleared nothing yet
database._scrubber.kill()
os.kill(os.getpid(), 9)
"""


def test_a_scrub_that_is_killed_is_made_up(tmp_path, database):
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, database.file], check=False).returncode == -9
    with database.write() as connection:  # starts the log afresh, so its list of pages is lost
        connection.exec_driver_sql("INSERT INTO other VALUES ('later')")
        kept = set(connection.exec_driver_sql("SELECT id FROM rows").scalars())
    assert marks(tmp_path) != kept
    scrub(database)
    assert marks(tmp_path) == kept
    assert is_whole(database)


def test_the_copies_in_a_released_store_go_after_the_upgrade(tmp_path):
    data = unpack_folder(tmp_path)
    with closing(sqlite3.connect(data / "foreword.db")) as connection, connection:
        connection.execute("CREATE TABLE filler AS SELECT zeroblob(?)", [4096 * scrubber.SLICE])
    kept = churn_with_secure_delete_alone(data / "foreword.db", 1)  # beyond the first slice of the sweep
    assert marks(data) != kept
    with serve(data) as service:
        service.settle()
        assert marks(data) == kept

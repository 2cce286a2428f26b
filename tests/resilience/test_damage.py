"""Damaged files and a full disk are noticed, and then mended or refused."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from unittest import mock

import pytest

from foreword import Foreword
from foreword.errors import DiskFull, Unavailable
from tests.harness import KEY, Service, prompt_text
from tests.services import eventually

KAYAK = "The kayak is yellow."


@pytest.fixture
def data(tmp_path):
    with Service(tmp_path / "data") as service:
        service.say(KAYAK)
        service.call("PUT", "notes", json={"user_id": "ada", "text": "jotted " * 2000, "version": 0})
        service.settle()
    return service.data


def failed(foreword, data):
    return {
        each["check"] for each in json.loads(foreword("doctor", "--json", data=data).out) if not each["ok"]
    }


def zero(file, start=0, size=None):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(bytes(size or file.stat().st_size))


def dense_files(data):
    found = [file for file in data.glob("index/*/*/segments/*/*dense*/**/*.mmap") if "chunk" in file.name]
    assert found
    return found


def test_vector_files_that_were_zeroed_at_rest_are_made_again(data, foreword):
    for file in dense_files(data):
        zero(file, size=4096)
    assert failed(foreword, data) == {"index"}
    with Service(data, workers=False) as service:
        assert not service.engine.index.intact
        assert service.search("what colour is my boat?")[0]["text"] == KAYAK
    assert failed(foreword, data) == set()


def test_vector_files_that_are_zeroed_in_use_are_made_again(data, caplog):
    with Service(data, lease_seconds=0.6) as service:
        assert "damaged" not in caplog.text
        for file in dense_files(data):
            zero(file, size=4096)
        eventually(lambda: service.metric("foreword_job_items_total", job="reindex"), "the refill")
        assert "damaged" in caplog.text
        assert service.search("what colour is my boat?")[0]["text"] == KAYAK


@pytest.mark.parametrize("length", [None, 0, 50, 8192])
def test_a_database_that_is_gone_or_cut_short_is_refused(data, foreword, length):
    file = data / "foreword.db"
    file.unlink() if length is None else file.write_bytes(file.read_bytes()[:length])
    assert failed(foreword, data) & {"folder", "database", "schema"}
    with pytest.raises(Unavailable, match="restore a backup"):
        Service(data)


def test_a_zeroed_page_is_found_and_named(data, foreword):
    with closing(sqlite3.connect(data / "foreword.db")) as connection:
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'messages'")
    zero(data / "foreword.db", (page - 1) * 4096, 4096)
    assert failed(foreword, data) == {"pages"}
    with Service(data, lease_seconds=0.6) as service:
        eventually(lambda: service.metric("foreword_database_damaged"), "the check")
        refused = service.http.get("/v1/sessions/s1", params={"user_id": "ada"})
        assert (refused.status_code, "is damaged" in refused.text) == (503, True)


def test_a_zeroed_page_at_the_end_of_a_long_text_is_found(data, foreword):
    zero(data / "foreword.db", (data / "foreword.db").read_bytes().rindex(b"jotted") // 4096 * 4096, 2048)
    assert failed(foreword, data) == {"pages"}


def test_a_full_disk_refuses_writes_while_reads_and_erasures_go_on(data, foreword, monkeypatch):
    monkeypatch.setattr("foreword.store.sqlite.LOOK_SECONDS", 0)
    with Service(data) as service, Foreword(service.url, KEY) as client:
        service.say("The walrus ate my hat.", user="bo")
        service.settle()
        with mock.patch("shutil.disk_usage", return_value=mock.Mock(free=10 << 20)):
            with pytest.raises(DiskFull, match="is full"):
                client.session("ada", "s1").add("and on " * 50_000)
            assert service.search("what colour is my boat?")[0]["text"] == KAYAK
            context = service.context(system="and on " * 20_000)
            assert (KAYAK in prompt_text(context), context["receipt_id"], context["degraded"]) == (
                True,
                None,
                True,
            )
            assert failed(foreword, data) == {"disk"}
            assert "too full" in foreword("backup", data.parent / "backup.db", data=data).err
            service.post("erase", user_id="bo")
            assert not service.stores("walrus")
        with mock.patch("shutil.disk_usage", return_value=mock.Mock(free=0)):
            service.post("erase", user_id="ada")
            eventually(lambda: service.metric("foreword_job_runs_total", outcome="retry") > 6, "retries")
            assert service.engine.index.count()  # a write to it could have killed the process
        service.say("and on " * 5_000)
        assert not service.stores("kayak")


KILLED_BACKUP = """
import os, sys
from foreword.cli import main
os.fsync = lambda _: os.killpg(0, 9)
main()
"""


def test_a_backup_that_is_killed_leaves_nothing(data, tmp_path):
    (backups := tmp_path / "backups").mkdir()
    (left_by_a_power_cut := backups / ".foreword-partial-1").mkdir()
    (left_by_a_power_cut / "lock").touch()
    command = [sys.executable, "-c", KILLED_BACKUP, "backup", backups / "monday.db", "--data", data]
    assert subprocess.run(command, start_new_session=True, check=False).returncode == -9
    eventually(lambda: not list(backups.iterdir()), "the partial copy to go")

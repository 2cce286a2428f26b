"""Backup and restore, on each database and from one to the other."""

import stat
import threading
from contextlib import closing

import pytest
from sqlalchemy import select

from foreword.store.opening import open_database
from foreword.store.tables import metadata
from foreword.transfer import restore
from foreword.transfer.backup import copy_tables
from tests.harness import Service, prompt_text, settings_of


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.db"


def rows(data, database_url=None):
    with (
        closing(open_database(settings_of(data, database_url))) as database,
        database.read() as connection,
    ):
        tables = metadata.tables.items()
        return {name: sorted(connection.execute(select(table)), key=repr) for name, table in tables}


def texts(service, user):
    return {memory["text"] for memory in service.memories(user)}


def live(service):
    service.say("I live in Tromsø.", "My kayak is yellow.")
    service.remember("Prefers aisle seats", slot="seat")
    service.settle()
    service.ask("Which boat is mine?", "s2")
    service.settle()


def test_every_row_survives_a_trip_through_the_other_database(tmp_path, foreword, postgres, qdrant):
    with Service(tmp_path / "first") as service:
        live(service)
        service.key("acme")
    url = postgres.create_database()
    fleet = {"database_url": url, "redis_url": "redis://unused", "qdrant_url": qdrant.url}

    assert foreword("backup", tmp_path / "out.db", data=tmp_path / "first").status == 0
    assert foreword("restore", tmp_path / "out.db", "--json", **fleet).json()["messages"] == 3
    assert foreword("backup", tmp_path / "back.db", **fleet).status == 0
    assert foreword("restore", tmp_path / "back.db", data=tmp_path / "second").status == 0

    assert rows(tmp_path / "first") == rows(tmp_path, url) == rows(tmp_path / "second")
    for backup in ("out.db", "back.db"):
        assert stat.S_IMODE((tmp_path / backup).stat().st_mode) == 0o600
    with Service(tmp_path / "second") as service:
        assert "My kayak is yellow." in [hit["text"] for hit in service.search("what colour is my boat?")]
        assert "Prefers aisle seats" in prompt_text(service.context(session="s2"))


def test_a_restore_brings_back_nothing_that_was_erased_or_revoked(start, operate, file):
    with start() as service:
        service.say("The gecko is called Pickle.", user="gone")
        service.say("The marmot sleeps all winter.", session="dropped")
        _, unsaid = service.say("The kayak is yellow.", "The walrus ate my hat.")
        deleted = service.remember("Collects theremins")
        key = operate("keys", "create", "--json").json()
        service.settle()
        assert operate("backup", file).status == 0
        service.post("erase", user_id="gone")
        service.post("erase", user_id="ada", session_id="dropped")
        service.post("erase", user_id="ada", session_id="s1", message_id=unsaid)
        service.call("DELETE", f"memories/{deleted['id']}")
        operate("keys", "revoke", key["id"])
        service.say("This came after the backup.")
    log = operate("erasures").out

    assert operate("restore", file, "--replace", "--json").json()["erased_again"] == 4

    service = start()
    service.settle()
    assert [user["user_id"] for user in service.get("users")["results"]] == ["ada"]
    assert texts(service, "ada") == {"The kayak is yellow."}
    assert service.http.get("/v1/users", headers={"Authorization": f"Bearer {key['key']}"}).status_code == 401
    assert operate("erasures").out == log
    held = repr(rows(service.data, service.engine.settings.database_url)) + log
    assert not [word for word in ("gecko", "marmot", "walrus", "theremins", "'gone'") if word in held]


def test_a_restore_brings_back_nothing_of_an_erased_scope(start, operate, file):
    document = {"user_id": "ada", "scope": "pets", "name": "care.md"}
    with start() as service:
        service.say("The gecko is called Pickle.", session="pets", scope="pets")
        service.remember("Feeding the marmot", slot="task", scope="pets")
        service.call("PUT", "documents", json=document | {"text": "A walrus needs ice."})
        service.remember("Rows a kayak", scope="sport")
        service.settle()
        assert operate("backup", file).status == 0
        service.call("PUT", "documents", json=document | {"text": "A seal needs fish."})
        service.post("erase", user_id="ada", scope="pets")

    assert operate("restore", file, "--replace").status == 0

    assert texts(start(), "ada") == {"Rows a kayak"}


def test_a_kept_log_stands_in_for_a_lost_store_and_spares_what_came_after(tmp_path, foreword):
    data, log = tmp_path / "data", tmp_path / "erasures.jsonl"
    with Service(data) as service:
        service.say("The gecko is called Pickle.")
        foreword("backup", tmp_path / "before.db", data=data)
        service.post("erase", user_id="ada")
        service.say("Ada is back, with a kayak.")
        foreword("backup", tmp_path / "after.db", data=data)
    log.write_text(foreword("erasures", data=data).out * 2, encoding="utf-8-sig", newline="\r\n")
    with Service(tmp_path / "other") as service:  # it has never seen the erasure
        service.say("Another Ada, who came later.")
        foreword("backup", tmp_path / "other.db", data=service.data)

    def users_after_restoring(name):
        arguments = ("restore", tmp_path / name, "--replace", "--erasures", log, "--json")
        return foreword(*arguments, data=tmp_path / "new").json()["users"]

    assert [users_after_restoring(name) for name in ("before.db", "after.db", "other.db")] == [0, 1, 1]


def test_ids_that_were_used_after_the_backup_are_not_used_again(start, operate, file):
    with start() as service:
        service.say("The kayak is yellow.")
        operate("backup", file)
        service.say("The walrus ate my hat.", user="bo")
        service.settle()
        [lost] = service.memories("bo")
    assert operate("restore", file, "--replace").status == 0

    service = start()
    service.say("The marmot sleeps.", user="cy")
    service.settle()
    assert service.memories("cy")[0]["id"] > lost["id"]


def test_a_backup_under_writes_is_one_moment(service, operate, file, foreword, tmp_path):
    stop = threading.Event()

    def write():
        while not stop.is_set():
            service.say("The kayak is yellow.", "The walrus ate my hat.", user=str(service.now()))

    service.say("The kayak is yellow.", "The walrus ate my hat.")
    writer = threading.Thread(target=write)
    writer.start()
    ran = operate("backup", file)
    stop.set()
    writer.join()

    assert ran.status == 0, ran.err
    restored = foreword("restore", file, "--json", data=tmp_path / "copy").json()
    assert restored["messages"] == 2 * restored["users"] > 0


def test_a_restore_that_is_refused_or_interrupted_changes_nothing(
    start, operate, file, database_url, monkeypatch
):
    with start() as service:
        service.say("The kayak is yellow.")
        operate("backup", file)
        service.say("The walrus ate my hat.")
        assert "stop" in operate("restore", file, "--replace").err
        assert "exists already" in operate("backup", file).err
    before = rows(service.data, database_url)

    assert "pass --replace" in operate("restore", file).err

    def copy_until_interrupted(source, target):
        copy_tables(source, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(restore, "copy_tables", copy_until_interrupted)
    assert operate("restore", file, "--replace").status == 130
    assert rows(service.data, database_url) == before


def test_a_file_that_is_no_whole_backup_is_refused(foreword, tmp_path, file):
    data = tmp_path / "data"
    foreword("keys", "create", data=data)
    foreword("backup", file, data=data)
    whole, before = file.read_bytes(), rows(data)

    for content in (b"", b"not a database, though long enough to be one" * 9, whole[: len(whole) // 2]):
        file.write_bytes(content)
        ran = foreword("restore", file, "--replace", data=data)
        assert (ran.status, str(file) in ran.err) == (1, True)
    file.write_bytes(whole)
    (tmp_path / "log").write_text('\n{"id": "a"}\n')
    assert (
        "log, line 2: tenant"
        in foreword("restore", file, "--replace", "--erasures", tmp_path / "log", data=data).err
    )
    assert "cannot be written" in foreword("backup", tmp_path / "missing" / "b.db", data=data).err
    assert rows(data) == before

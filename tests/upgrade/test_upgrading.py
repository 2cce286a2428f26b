"""The upgrade itself: its room, its progress, its interruption, and the processes that it leaves behind."""

import signal
import sqlite3
from contextlib import ExitStack, closing
from itertools import count
from unittest import mock

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command

from foreword.errors import DiskFull, Unavailable
from foreword.store import upgrade
from foreword.store.disk import RESERVE
from foreword.store.migrations import latest_revision
from foreword.store.opening import connect, hold_folder, open_database
from foreword.store.tables import metadata
from tests.harness import settings_of
from tests.services import eventually
from tests.upgrade.forks import FORKS, open_with_the_others, upgrade_until_killed
from tests.upgrade.released import load_postgresql, serve, unpack_folder


@pytest.fixture
def old(tmp_path, blank_database_url):
    """The settings of a store that release 0.1.0 left."""
    return settings_of(unpack_folder(tmp_path), blank_database_url and load_postgresql(blank_database_url))


def contents(settings):
    with closing(connect(settings)) as database, database.read() as connection:
        names = sa.inspect(connection).get_table_names()
        return {
            name: sorted(connection.exec_driver_sql(f'SELECT * FROM "{name}"'), key=repr) for name in names
        }


def test_an_upgrade_that_is_killed_at_any_point_changes_nothing(old):
    before = contents(old)
    for trials, last in enumerate(round(4 * 1.5**power) for power in count()):
        process = FORKS.Process(target=upgrade_until_killed, args=(old, last))
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        assert contents(old) == before, trials
    assert trials >= 6
    with serve(old.data, old.database_url) as service:
        assert service.search("what am I allergic to?")[0]["text"] == "I am allergic to peanuts."


def test_processes_that_start_together_all_get_the_schema(tmp_path, postgres):
    arguments = (settings_of(tmp_path, postgres.create_database()), FORKS.Barrier(4))
    processes = [FORKS.Process(target=open_with_the_others, args=arguments) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4


def test_an_upgrade_needs_room_first(tmp_path):
    old = settings_of(unpack_folder(tmp_path))
    before, free = contents(old), RESERVE + (old.data / "foreword.db").stat().st_size
    with (
        mock.patch("shutil.disk_usage", return_value=mock.Mock(free=free)),
        pytest.raises(DiskFull, match=r"upgrading the store: it needs \d+ MB free"),
    ):
        open_database(old)
    assert contents(old) == before


def test_a_slow_upgrade_shows_its_progress(old, monkeypatch, caplog):
    def slowly(config, revision, run=command.upgrade):
        eventually(lambda: "upgrading the store: step 1 of" in caplog.text, "a line of progress")
        run(config, revision)

    monkeypatch.setattr(upgrade, "PROGRESS_SECONDS", 0.01)
    monkeypatch.setattr(command, "upgrade", slowly)
    open_database(old).close()
    assert "upgrading the store: step 1 of" in caplog.text


def test_a_command_does_not_upgrade_a_folder_that_another_process_serves(tmp_path):
    old = settings_of(unpack_folder(tmp_path))
    before = contents(old)
    with ExitStack() as server:
        assert hold_folder(old, server)
        with pytest.raises(Unavailable, match="stop that process first"):
            open_database(old)
    assert contents(old) == before


@pytest.fixture(params=["sqlite", "postgresql", "pgbouncer"])
def url(request):
    server = {"postgresql": "postgres", "pgbouncer": "pgbouncer"}.get(request.param)
    return server and request.getfixturevalue(server).create_database()


def test_the_released_code_can_write_to_no_table_once_the_store_is_upgraded(tmp_path, url):
    old = settings_of(unpack_folder(tmp_path), url and load_postgresql(url))
    if url:  # connected as that release connects
        released = psycopg.connect(url.replace("+psycopg", ""), application_name="foreword", autocommit=True)
    else:
        released = sqlite3.connect(old.data / "foreword.db", isolation_level=None)
    with closing(released):
        released.execute("UPDATE users SET revision = 1")
        open_database(old).close()
        writes = ["UPDATE users SET revision = 1", "INSERT INTO ticks VALUES ('job', '2025-01-01')"]
        for write in writes + [f'DELETE FROM "{table}"' for table in metadata.tables]:
            with pytest.raises(
                (psycopg.Error, sqlite3.Error), match=r"newer Foreword|needs_foreword_revision"
            ):
                released.execute(write)
        assert released.execute("SELECT count(*) FROM users").fetchone() == (3,)


def test_this_version_stops_writing_once_a_later_one_has_upgraded_the_store(tmp_path, url):
    with serve(tmp_path, url, workers=False) as service:
        service.say("The kayak is yellow.")
        module = "postgresql" if url else "sqlite"
        with (
            mock.patch(f"foreword.store.{module}.latest_revision", return_value=f"{latest_revision()}0"),
            closing(connect(service.engine.settings)) as later,
        ):
            with later.upgrading() as connection:
                later.unfence(connection)
                later.fence(connection)
            with later.write() as connection:
                connection.exec_driver_sql("UPDATE users SET revision = 1")
        refused = service.http.post("/v1/memories", json={"user_id": "ada", "text": "Keeps bees"})
        assert (refused.status_code, "newer Foreword" in refused.text) == (503, True)
        assert len(service.memories()) == 1

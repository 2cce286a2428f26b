"""A wrong clock, a frozen database and an unforeseen error stop nothing for good."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import pytest
from celery import Celery
from sqlalchemy.exc import OperationalError

from foreword.store import postgresql
from foreword.workers import chores, embedded
from foreword.workers.application import make_app
from foreword.workers.beat import Beat
from foreword.workers.dispatch import Dispatcher
from foreword.workers.ticks import fire_due
from tests.harness import Service
from tests.services import eventually


def test_the_schedule_and_the_work_go_on_after_the_clock_ran_ahead(start):
    service = start(workers=False, schedule=True, lease_seconds=0.6)
    fire_due(service.engine)
    service.ahead = timedelta(days=365)
    service.say("I keep bees.")
    fire_due(service.engine)
    service.ahead = timedelta()
    service.start_workers()
    service.settle()

    def expiries():
        return service.metric("foreword_job_runs_total", job="expire", outcome="success")

    for ahead in (timedelta(days=365), timedelta(), timedelta(hours=1)):
        before, service.ahead = expiries(), ahead
        eventually(lambda: expiries() > before, f"an expiry at {ahead}")  # noqa: B023
        service.settle()
    latest = service.metric("foreword_job_last_success_timestamp_seconds", job="consolidate")
    assert latest <= service.now().timestamp()


def test_beat_goes_on_after_the_clock_ran_ahead():
    app = make_app("memory://")
    started = app.now()
    with mock.patch.object(app, "now") as clock, mock.patch.object(Beat, "apply_entry") as sent:
        clock.return_value = started
        beat = Beat(app)
        for ahead in (timedelta(days=365), timedelta(), timedelta(seconds=61)):
            sent.reset_mock()
            clock.return_value = started + ahead
            for _ in range(8):
                beat.tick()
    assert "catch-up" in [call.args[0].name for call in sent.call_args_list]


def failing_first(real, times=2):
    return mock.Mock(wraps=real, side_effect=[*[ZeroDivisionError] * times, *[mock.DEFAULT] * 10_000])


def test_every_background_thread_outlasts_an_unforeseen_error(tmp_path, monkeypatch, caplog):
    with Service(tmp_path, workers=False, lease_seconds=0.3) as service:
        audit = failing_first(chores.audit)
        monkeypatch.setattr(chores, "audit", audit)
        monkeypatch.setattr(embedded, "serve", failing_first(embedded.serve, 20))
        service.start_workers()
        service.say("I keep bees.")
        service.settle()
        eventually(lambda: audit.call_count > 2, "the audit to run again")
        assert "the audit failed" in caplog.text and "lane failed" in caplog.text


def test_the_publisher_outlasts_an_unforeseen_error(tmp_path, monkeypatch):
    send = failing_first(lambda *_, **__: None)
    monkeypatch.setattr(Celery, "send_task", send)
    with Service(tmp_path, workers=False) as service:
        service.engine.settings.redis_url = "memory://"
        with Dispatcher(service.engine):
            eventually(lambda: service.say("I keep bees.") and send.call_count > 2, "work to be sent again")


@pytest.mark.parametrize("server", ["postgres", "pgbouncer"])
def test_a_frozen_database_is_an_outage_that_ends(request, tmp_path, postgres, server):
    with Service(tmp_path, request.getfixturevalue(server).create_database()) as service:
        service.say("I keep bees.")
        service.settle()
        memory = {"user_id": "ada", "text": "Owns a kayak"}
        with postgres.frozen(), ThreadPoolExecutor() as pool:
            calls = [
                pool.submit(service.http.get, "/readyz"),
                pool.submit(service.http.post, "/v1/memories", json=memory),
            ]
            assert service.metric("foreword_database_up") == 0
            assert [call.result().status_code for call in calls] == [503, 503]
        eventually(lambda: service.http.post("/v1/memories", json=memory).is_success, "the database")
        service.settle()


def test_a_slow_statement_on_a_live_server_runs_until_its_deadline(postgres, monkeypatch):
    monkeypatch.setattr(postgresql, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(postgresql, "READ_SECONDS", 0.2)
    database, slow = postgresql.PostgreSQL(postgres.url), "SELECT pg_sleep(0.8)"
    with database.write() as connection:
        connection.exec_driver_sql(slow)
    with database.without_deadlines(), database.read() as connection:
        connection.exec_driver_sql(slow)
    with pytest.raises(OperationalError, match="does not answer"), database.read() as connection:
        connection.exec_driver_sql("SELECT pg_sleep(30)")
    database.close()

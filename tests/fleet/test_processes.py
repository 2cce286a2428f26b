import base64
import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
import redis

from tests.facts.conversation import texts
from tests.fleet.harness import Fleet
from tests.harness import prompt_text
from tests.services import eventually, free_port

CELERY = ("celery", "-A", "foreword.workers")


@pytest.fixture(scope="module")
def running(postgres):
    """The API and the worker start at once, on a database with no tables. No beat runs."""
    with Fleet(postgres=postgres, beats=0, lease_seconds=1.5, retry_seconds=0.05, log_level="debug") as fleet:
        yield fleet


@pytest.fixture
def fleet(running):
    if running.workers[0].popen.poll() is not None:
        running.workers[0].start()
    running.workers[0].wait_ready()
    running.settle()
    return running


@contextmanager
def job_held_midway(fleet, user):
    """The index job of a new message has its lease, and waits for a table."""
    with fleet.connect() as blocker:
        blocker.execute("LOCK signatures IN SHARE MODE")
        fleet.say("The ferry leaves at nine.", user=user, role="assistant")
        eventually(lambda: fleet.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), "the job to be under way")
        yield


@contextmanager
def failing(fleet, event, words):
    """PostgreSQL answers `event` with an error that quotes the words."""
    body = f"BEGIN RAISE EXCEPTION 'bad value: {words}'; END"
    fleet.sql(f"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
    fleet.sql(f"CREATE TRIGGER refuse BEFORE {event} FOR EACH ROW EXECUTE FUNCTION refuse()")
    yield
    fleet.sql("DROP FUNCTION refuse CASCADE")


def successes(fleet, job):
    return fleet.metric("foreword_job_runs_total", job=job, outcome="success")


def test_a_killed_workers_job_is_finished_once_with_nothing_more_sent_and_no_beat(fleet):
    before = successes(fleet, "index")
    with job_held_midway(fleet, "killed"):
        fleet.workers[0].kill()
    eventually(
        lambda: fleet.metric("foreword_job_backlog_age_seconds", job="index") > 1, "the backlog to age"
    )
    fleet.redis.flush()
    fleet.workers[0].arguments = (*CELERY, "worker", "--concurrency=1")
    fleet.workers[0].start()
    fleet.workers[0].wait_ready()
    fleet.settle()
    assert successes(fleet, "index") == before + 1
    assert texts(fleet.search("ferry", user="killed")) == ["The ferry leaves at nine."]


def test_a_wiped_qdrant_is_refilled_although_a_new_write_made_the_collection_again(fleet):
    fleet.say("The spare key hangs in the boathouse.", user="wiped")
    fleet.settle()
    with fleet.connect() as blocker:
        blocker.execute("LOCK spaces")  # keeps the audit from seeing Qdrant empty
        fleet.qdrant.wipe()
        fleet.say("Tulips bloom in April.", user="newcomer")
        eventually(fleet.points, "the collection to be made again")
    eventually(lambda: fleet.search("spare key", user="wiped"), "the refill")
    fleet.settle()
    assert [(fleet.points(),)] == fleet.sql("SELECT count(*) FROM memories")


def test_a_context_comes_marked_as_degraded_while_qdrant_is_down(fleet):
    fleet.remember("Lisbon", user="down", slot="home_city")
    fleet.settle()
    fleet.qdrant.stop()
    try:
        context = fleet.ask("Where should I eat?", "s1", user="down")
    finally:
        fleet.qdrant.start()
    assert context["degraded"]
    assert "Lisbon" in prompt_text(context) and "Where should I eat?" in prompt_text(context)
    fleet.settle()
    assert not fleet.ask("And tomorrow?", "s1", user="down")["degraded"]


def test_two_beats_make_up_a_missed_night_once(fleet):
    fleet.say("Good night.", user="sleeper")
    for job in ("consolidate", "compress", "expire"):
        fleet.sql("INSERT INTO ticks VALUES (%s, now() - interval '3 days')", job)
    beats = [fleet.start_beat(), fleet.spawn(*CELERY, "beat", ready="beat is ready")]
    for beat in beats:
        beat.wait_ready()
    fleet.say("Good morning.", user="sleeper")
    with redis.Redis.from_url(fleet.redis.url) as broker:
        eventually(
            lambda: not broker.exists("nightly") and successes(fleet, "consolidate"), "both beats' calls"
        )
    fleet.settle()
    [(users,)] = fleet.sql("SELECT count(*) FROM users")
    assert successes(fleet, "consolidate") == 1 + users  # one run hands each user a share
    assert [beat.terminate() for beat in beats] == [0, 0]


def test_an_unexpected_error_in_a_request_is_logged_by_id_without_its_text(fleet):
    body = {"user_id": "logged", "session_id": "s1", "messages": [{"role": "user", "content": "marzipan"}]}
    with failing(fleet, "INSERT ON messages", "marzipan"):
        response = fleet.http.post("/v1/messages", json=body, headers={"Connection": "close"})
    assert response.status_code == 500
    id = response.headers["X-Request-Id"]
    [record] = eventually(lambda: [r for r in fleet.api.records() if r.get("request_id") == id], "the log")
    assert record["error"] == "RaiseException"
    assert any("add_messages" in frame for frame in record["traceback"])
    assert "marzipan" not in fleet.api.log.read_text() + response.text
    assert fleet.http.get("/healthz").headers["X-Request-Id"] != id


@pytest.mark.parametrize(
    ("event", "logger"),
    [("INSERT ON signatures", "foreword.queue.lease"), ("UPDATE ON work", "celery.app.trace")],
)
def test_an_unexpected_error_in_a_worker_is_logged_without_its_text(fleet, event, logger):
    def errors():
        return [r for r in fleet.workers[0].records() if r["logger"] == logger and "traceback" in r]

    with failing(fleet, event, "nougat"):
        fleet.say("nougat", user="logged", role="assistant")
        assert eventually(errors, "the log")[0]["error"] == "RaiseException"
    assert ("job_id" in errors()[0]) == logger.startswith("foreword")
    fleet.sql("UPDATE work SET failed = false, attempts = 0")
    fleet.settle()
    assert "nougat" not in fleet.workers[0].log.read_text() + fleet.api.log.read_text()


def test_a_stopping_worker_ends_its_job_and_the_next_takes_fresh_messages_first(fleet):
    worker = fleet.workers[0]
    with job_held_midway(fleet, "stopped"):
        worker.popen.terminate()
        eventually(lambda: "Warm shutdown" in worker.log.read_text(), "the worker to begin stopping")
    assert worker.popen.wait(30) == 0
    assert fleet.get("status")["pending"] == 0

    fleet.post("jobs/consolidate")
    for session in range(4):
        turns = [{"role": "user", "content": f"Crate {n} holds quinces."} for n in range(5)]
        fleet.post("messages", user_id="importer", session_id=str(session), messages=turns, bulk=True)
    for _ in range(3):
        fleet.say("Quinces are ripe.", user="fresh", role="assistant")
    lanes = dict(fleet.sql("SELECT id, lane FROM work"))
    eventually(lambda: called_lanes(fleet) == set(lanes.values()), "the broker to have every lane")

    seen = len(worker.records())
    worker.start()
    worker.wait_ready()
    fleet.settle()
    order = [lanes[r["job_id"]] for r in worker.records()[seen:] if r.get("job_id") in lanes]
    assert order[:3] == ["index"] * 3
    assert {"bulk", "nightly", "backfill"} == set(order[3:])


def called_lanes(fleet):
    """Fails if a message holds anything but a lane's name."""
    with redis.Redis.from_url(fleet.redis.url) as broker:
        queued = [raw for key in broker.scan_iter(_type="list") for raw in broker.lrange(key, 0, -1)]
    lanes = set()
    for raw in queued:
        [lane], keywords, _ = json.loads(base64.b64decode(json.loads(raw)["body"]))
        assert not keywords and b"importer" not in raw and b"uinces" not in raw
        lanes.add(lane)
    return lanes


NO_FLEET = {"database_url": "", "redis_url": "", "qdrant_url": ""}


@pytest.mark.parametrize(
    ("command", "settings", "reason"),
    [
        (("foreword", "worker"), NO_FLEET, "a worker needs a fleet"),
        ((*CELERY, "--quiet", "beat"), NO_FLEET, "beat needs a fleet"),
        ((*CELERY, "worker"), {"qdrant_url": ""}, "set FOREWORD_QDRANT_URL"),
        (
            ("foreword", "serve", "--port=0"),
            {"database_url": "postgresql://u:hunter2@127.0.0.1:{}/d"},
            "refused",
        ),
        (("foreword", "worker", "--queues=indx"), {}, "choose from index, "),
    ],
)
def test_a_process_that_cannot_run_says_why_in_one_line(running, command, settings, reason):
    environment = running.environment(**{name: value.format(free_port()) for name, value in settings.items()})
    ended = subprocess.run(
        [sys.executable, "-m", *command], env=environment, capture_output=True, text=True, timeout=60
    )
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 1 and reason in line and "hunter2" not in line

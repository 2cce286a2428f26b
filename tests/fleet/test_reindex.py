import subprocess
import sys
import threading
from dataclasses import replace

import pytest
from sqlalchemy import select

from foreword.contracts.local import announce
from foreword.errors import Unavailable
from foreword.index import points
from foreword.index.model import space_of
from foreword.language import training
from foreword.reader import fitted_reader
from foreword.settings import DEFAULT_MODEL
from foreword.store.tables import signatures, spaces
from tests.fleet.harness import Fleet
from tests.fleet.models import lookup_model
from tests.harness import KEY, Service
from tests.services import eventually

THINGS = ("kettle", "bicycle", "lantern", "atlas", "violin")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {size: lookup_model(tmp_path_factory.mktemp("model"), size) for size in (384, 64, 512)}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("foreword.jobs.reindex.BATCH", 2)
    monkeypatch.setattr("foreword.jobs.reindex.DROP_BATCH", 2)


@pytest.fixture(autouse=True)
def few_examples(monkeypatch):
    """Each other model gets heads, which is slow. These tests only search, so poor ones will do."""
    every_line = training._lines
    monkeypatch.setattr(training, "_lines", lambda name: every_line(name)[::50])


@pytest.fixture
def reindex(foreword):
    def run(data, model=None, *options):
        chosen = {"embedding_model": model} if model else {}
        ran = foreword("reindex", "--data", data, *options, api_key=KEY, **chosen)
        assert ran.status == 0, ran.err
        return ran.out + ran.err

    return run


def store(service, *things, user="ada"):
    ids = [service.remember(f"The {thing} is in the attic", user=user)["id"] for thing in things]
    service.settle()
    return ids


def finds(service, *things):
    return all(any(thing in result["text"] for result in service.search(thing, limit=1)) for thing in things)


def spaces_held(service):
    with service.engine.db.read() as connection:
        listed = {
            *connection.scalars(select(signatures.c.space)),
            *connection.scalars(select(spaces.c.space)),
        }
    return listed | {folder.name for folder in (service.data / "index").iterdir()}


@pytest.mark.parametrize("size", [384, 512])
def test_another_model_is_refused_until_the_store_is_reindexed(reindex, tmp_path, models, size):
    with Service(tmp_path) as service:
        store(service, *THINGS)
    with pytest.raises(Unavailable, match="run `foreword reindex`"):
        Service(tmp_path, embedding_model=models[size])
    assert "Indexed 5 memories" in reindex(tmp_path, models[size])
    with Service(tmp_path, embedding_model=models[size]) as service:
        assert finds(service, *THINGS)
        service.settle()
        assert spaces_held(service) == {space_of(models[size])}
    with pytest.raises(Unavailable, match="run `foreword reindex`"):
        Service(tmp_path, embedding_model=DEFAULT_MODEL)
    with Service(tmp_path) as service:  # as after a release that changes the default
        assert service.engine.space == space_of(models[size])
        assert finds(service, *THINGS)


def test_a_model_chosen_beside_a_running_service_is_used_from_its_next_start(reindex, tmp_path, models):
    with Service(tmp_path) as old:
        store(old, *THINGS[:2])
        assert "Unset FOREWORD_EMBEDDING_MODEL" in reindex(tmp_path, DEFAULT_MODEL, "--model", models[64])
        store(old, THINGS[2])
        old.engine.note_space(seen_at=old.now())
    with Service(tmp_path) as new:
        assert new.engine.space == space_of(models[64])
        eventually(lambda: finds(new, *THINGS[:3]), "the new model to catch up")


def test_what_changed_after_the_rebuild_is_caught_up_at_the_restart(reindex, tmp_path, models):
    with Service(tmp_path) as old:
        edited, deleted, _ = store(old, "kettle", "bicycle", "lantern")
        reindex(tmp_path, models[64])
        store(old, "atlas")
        old.call("PATCH", f"memories/{edited}", json={"text": "The hammock is in the attic"})
        old.call("DELETE", f"memories/{deleted}")
        old.settle()
        assert finds(old, "hammock", "atlas", "lantern")
    with Service(tmp_path, embedding_model=models[64]) as new:
        new.settle()
        assert finds(new, "hammock", "atlas", "lantern")
        assert new.engine.index.count() == 3


def test_switching_back_before_the_old_vectors_go_catches_up_too(reindex, tmp_path, models, monkeypatch):
    with Service(tmp_path) as old:
        store(old, "kettle")
    reindex(tmp_path, models[64])
    with monkeypatch.context() as stopped_early:
        stopped_early.setattr("foreword.jobs.reindex._drop_unused", lambda *_: False)
        with Service(tmp_path, embedding_model=models[64]) as new:
            store(new, "atlas")
    with Service(tmp_path, embedding_model=DEFAULT_MODEL) as old:
        old.settle()
        assert finds(old, "kettle", "atlas")
        assert spaces_held(old) == {space_of(DEFAULT_MODEL)}


def test_the_command_asks_a_running_service_to_rebuild_every_tenant(reindex, sqlite_service):
    service = sqlite_service
    store(service, *THINGS)
    theirs = service.key("other")
    service.call("POST", "memories", json={"user_id": "bo", "text": "Bo rows"}, headers=theirs)
    service.settle()
    with announce(service.data, "127.0.0.1", int(service.url.rpartition(":")[2])):
        assert "has rebuilt" in reindex(service.data)
    assert service.metric("foreword_job_items_total", job="reindex") == 6
    service.call("POST", "jobs/reindex", headers=theirs)
    service.settle()
    assert service.metric("foreword_job_items_total", job="reindex") == 7


def test_lost_points_are_refilled_without_embedding(start, monkeypatch):
    service = start(lease_seconds=0.6)
    store(service, *THINGS)
    with monkeypatch.context() as no_model:
        no_model.setattr("foreword.index.points.sign", None)
        service.engine.index.drop()
        eventually(lambda: service.engine.index.count() == len(THINGS), "the refill")
    assert finds(service, *THINGS)


def test_signatures_of_an_earlier_version_are_redone_while_reads_go_on(start, monkeypatch):
    def versions(service):
        with service.engine.db.read() as connection:
            return dict(connection.execute(select(signatures.c.signature, signatures.c.version)).all())

    with start() as service:
        store(service, *THINGS)
        before = versions(service)
    later, entry_of, gate = points.SIGNATURE_VERSION + 1, points.entry_of, threading.Semaphore(2)

    def new_entry(memory):
        assert gate.acquire(timeout=30)
        return replace(entry_of(memory), text=f"{memory.text} upstairs")

    monkeypatch.setattr(points, "SIGNATURE_VERSION", later)
    monkeypatch.setattr(points, "entry_of", new_entry)
    service = start()
    eventually(lambda: later in versions(service).values(), "the first batch")
    assert len(set(versions(service).values())) == 2
    assert finds(service, *THINGS)
    gate.release(len(THINGS))
    service.settle()
    assert list(versions(service).values()) == [later] * len(THINGS)
    assert not versions(service).keys() & before.keys()
    assert finds(service, *THINGS)
    results = service.search("upstairs", explain=True)  # which only the new signatures hold
    assert [result["explain"].get("keywords", 0) > 0 for result in results] == [True] * len(THINGS)


def test_a_folder_with_no_store_is_refused(foreword, tmp_path):
    assert "no store" in foreword("reindex", "--data", tmp_path).error


def test_a_fleet_changes_its_model_while_it_serves(postgres, models, tmp_path):
    with Service(tmp_path, embedding_model=models[64]) as service:
        heads = fitted_reader(service.engine).heads.to_bytes()
    with Fleet(postgres=postgres, beats=0, lease_seconds=1, retry_seconds=0.05) as fleet:
        edited, *_ = store(fleet, "kettle", "bicycle")
        store(fleet, "violin", user="leaver")
        changed = fleet.environment(embedding_model=models[64])
        subprocess.run([sys.executable, "-m", "foreword", "reindex"], env=changed, check=True)
        assert fleet.points() == 6
        fleet.sql("UPDATE spaces SET heads = %s WHERE space = %s", heads, space_of(models[64]))  # to be quick

        fleet.post("erase", user_id="leaver")
        fleet.settle()
        assert fleet.points() == 4  # gone from both collections
        fleet.call("PATCH", f"memories/{edited}", json={"text": "The hammock is in the attic"})

        fleet.api.terminate()
        fleet.api.environment = changed
        fleet.api.start()
        fleet.settings["embedding_model"] = models[64]
        fleet.api.wait_ready()
        fleet.remember("The atlas is in the attic")  # which the old model's worker takes
        eventually(lambda: not fleet.get("status")["jobs"]["index"]["pending"], "the old worker")
        fleet.start_worker().wait_ready()
        assert len(fleet.qdrant.collections) == 2
        fleet.workers[0].terminate()

        space = space_of(models[64])
        eventually(lambda: fleet.sql("SELECT space FROM spaces") == [(space,)], "the old vectors to go")
        fleet.settle()
        assert list(fleet.qdrant.collections) == [f"foreword_{space}"]
        assert fleet.sql("SELECT space FROM signatures") == [(space,)] * 3
        assert finds(fleet, "hammock", "bicycle", "atlas")

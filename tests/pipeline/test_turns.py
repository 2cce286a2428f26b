"""Tenants and users take turns, and a busy lane's work is done in batches."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import timedelta

import pytest
from sqlalchemy import event, select

from foreword.jobs.handlers import handle
from foreword.queue.lease import MAX_LOST_ATTEMPTS, TURN_ROWS, take_turn
from foreword.queue.outcome import Outcome
from foreword.store.fair_lock import FairLock
from foreword.store.payloads import IndexMemories
from foreword.store.tables import links, memories, work
from foreword.store.users import Access, ensure_user
from foreword.store.work import enqueue
from foreword.traffic import Traffic
from tests.services import eventually


@pytest.fixture
def idle(start):
    return start(workers=False)


def queue(service, lane, *shares):
    """Each share is a tenant, a user or None, and a number of rows. Gives the users' names by id."""
    names, long_ago = {None: None}, service.now() - timedelta(minutes=1)
    with service.engine.db.write() as connection:
        for tenant, name, count in shares:
            owner = name and ensure_user(connection, Access(tenant), name, long_ago).id
            names[owner] = name
            for _ in range(count):
                enqueue(connection, IndexMemories(keys=[1]), lane, long_ago, tenant=tenant, owner=owner)
    return names


def turns(service, lane, count):
    served = []

    def note(engine, items):
        served.extend(items)
        return [Outcome()] * len(items)

    for _ in range(count):
        take_turn(service.engine, lane, note)
    return served


def test_later_tenants_and_users_do_not_wait_for_an_earlier_backlog(idle):
    shares = [("big", "a", 20), ("big", "b", 20), ("big", None, 1), ("small", "c", 3)]
    names = queue(idle, "bulk", *shares)
    served = [names[item.owner] for item in turns(idle, "bulk", 6)]
    assert served.count("c") == 3 and set(served) == {"a", "b", "c", None}

    names = queue(idle, "index", ("big", "a", 4 * TURN_ROWS), ("small", "c", 1))
    assert "c" in [names[item.owner] for item in turns(idle, "index", 2)]


def test_an_import_holds_back_only_its_own_tenants_backfill(idle):
    queue(idle, "bulk", ("big", "a", 2))
    queue(idle, "backfill", ("big", "a", 3), ("small", "c", 2))
    assert [item.tenant for item in turns(idle, "backfill", 4)] == ["small", "small"]
    turns(idle, "bulk", 2)
    assert len(turns(idle, "backfill", 4)) == 3


def test_many_users_messages_are_indexed_in_as_many_statements_as_one(idle, monkeypatch):
    for module in ("queue.lease", "ingest.indexing"):
        monkeypatch.setattr(f"foreword.{module}.TURN_SECONDS", 60)
    statements = []
    event.listen(idle.engine.db.pool, "before_cursor_execute", lambda *sent: statements.append(sent[2]))

    def indexing(users):
        for user in users:
            idle.say("The ferry leaves at nine.", user=user, role="assistant")
        statements.clear()
        take_turn(idle.engine, "index", handle)
        count = len([sent for sent in statements if not sent.startswith("PRAGMA")])
        assert idle.get("status")["pending"] == 0
        return count

    assert indexing("a") == indexing("bcdefghi")
    assert idle.metric("foreword_job_runs_total", job="index", outcome="success") == 9
    assert idle.search("ferry", user="h")


def test_work_that_keeps_killing_its_worker_fails_alone(idle):
    names = queue(idle, "index", ("t", "bystander", 1), ("t", "poison", 1))

    def fatal(engine, items):
        if "poison" in [names[item.owner] for item in items]:
            raise SystemExit
        return [Outcome()] * len(items)

    for _ in range(2 * MAX_LOST_ATTEMPTS):
        with suppress(SystemExit):
            take_turn(idle.engine, "index", fatal)
        idle.ahead += timedelta(minutes=1)
    with idle.engine.db.read() as connection:
        assert [(names[row.owner], row.failed) for row in connection.execute(select(work))] == [
            ("poison", True)
        ]


def test_a_very_large_write_lets_other_writers_in_but_is_refused_whole(idle, monkeypatch):
    monkeypatch.setattr("foreword.ingest.messages.PASSAGES_AT_ONCE", 4)
    turns = [{"id": str(n), "role": "user", "content": f"Crate {n} holds quinces."} for n in range(10)]
    idle.say(turns[-1] | {"content": "Something else."})
    body = {"user_id": "ada", "session_id": "s1", "messages": turns}
    assert idle.http.post("/v1/messages", json=body).status_code == 409
    assert len(idle.memories()) == 1

    commits = []
    event.listen(idle.engine.db.pool, "commit", commits.append)
    idle.say(turns[0], session="s2")
    reply = idle.post("messages", **body | {"session_id": "s2"})
    assert (reply["stored"], reply["duplicates"], len(commits)) == (9, 1, 4)
    assert [turn["id"] for turn in idle.get("sessions/s2", user_id="ada")["turns"]] == reply["ids"]


def test_long_work_waits_for_another_tenants_request_but_not_for_its_own(monkeypatch):
    monkeypatch.setattr("foreword.traffic.PAUSE_SECONDS", 60)
    traffic = Traffic()
    with ThreadPoolExecutor() as pool:
        with traffic.serving("small"):
            waiting = pool.submit(traffic.give_way, "heavy")
            pool.submit(traffic.give_way, "small").result(30)
            assert not wait([waiting], 0.05).done
        waiting.result(30)


def test_writers_get_the_lock_in_order_and_one_that_gives_up_leaves_the_line():
    lock, order = FairLock(), []

    def write(number):
        assert lock.acquire(30)
        order.append(number)
        lock.release()

    assert lock.acquire(0) and not lock.acquire(0)
    with ThreadPoolExecutor(5) as pool:
        for number in range(5):
            pool.submit(write, number)
            eventually(lambda: len(lock._line) == number + 2, "the writer to wait")  # noqa: B023
        lock.release()
        write(5)
    assert order == list(range(6))


def test_several_users_statements_are_read_and_linked_together_and_stay_apart(idle):
    towns = {"ada": "Leeds", "bo": "Quito", "cy": "Osaka"}
    for user, town in towns.items():
        idle.say("I live in Bergen.", user=user, at="2024-01-01T00:00:00Z")
        idle.say(f"I moved to {town}.", user=user, session="s2")
    idle.start_workers()
    idle.settle()
    with idle.engine.db.read() as connection:
        held = {row.key: (row.owner, row.text) for row in connection.execute(select(memories))}
        later = connection.execute(select(links.c.memory, links.c.other).filter_by(kind="later")).all()
    assert sorted((held[older], held[newer]) for older, newer in later) == [
        ((owner, "I live in Bergen."), (owner, f"I moved to {town}."))
        for owner, town in enumerate(towns.values(), 1)
    ]

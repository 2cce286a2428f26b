import json
from datetime import timedelta

import pytest

from tests.harness import chatter, prompt_text


def everything(service, receipt):
    reads = [service.search("gate code wisteria"), service.memories(status="any"), service.context()]
    return json.dumps([*reads, service.get("sessions/s1", user_id="ada"), service.get(f"receipts/{receipt}")])


def test_what_has_expired_is_out_of_every_read_before_the_job_deletes_it(service):
    soon = (service.now() + timedelta(minutes=1)).isoformat()
    memory = service.remember("The gate code is QX7", expires_at=soon)
    context = service.ask("What is the gate code?", "s1")
    assert "QX7" in prompt_text(context)
    service.advance(minutes=2)
    assert "QX7" not in everything(service, context["receipt_id"])
    assert service.http.get(f"/v1/memories/{memory['id']}/history").status_code == 404
    assert service.post("jobs/expire", dry_run=True)["counts"] == {"expire": 1}
    service.run("expire")
    assert service.metric("foreword_job_items_total", job="expire", item="memories") == 1
    assert service.get(f"receipts/{context['receipt_id']}")["redacted"]
    assert service.engine.index.count() == len(service.memories())
    assert not service.stores("QX7")


def test_a_horizon_takes_passages_summaries_and_messages_but_keeps_structure(service):
    service.call("PUT", "retention", json={"user_id": "ada", "recent_days": 10})
    service.say("The wisteria cost 90 pounds.", *chatter(23, start=1))
    call = {"type": "tool_use", "id": "t1", "name": "f", "input": {"plant": "wisteria"}}
    service.say(
        {"role": "assistant", "content": [call]},
        [{"type": "tool_result", "tool_use_id": "t1", "content": "wisteria"}],
    )
    service.say("The wisteria cost 90 pounds.", user="bo")
    service.settle()
    receipt = service.context()["receipt_id"]
    assert "wisteria" in service.get("sessions/s1", user_id="ada")["summary"]
    service.advance(days=11)
    assert "wisteria" not in everything(service, receipt)
    service.run("expire")
    assert "wisteria" not in everything(service, receipt)
    assert service.get("sessions/s1", user_id="ada")["turns"][-2]["content"] == [call | {"input": {}}]
    assert service.search("wisteria", user="bo")
    service.post("erase", user_id="bo")
    assert not service.stores("wisteria")


def test_a_horizon_runs_from_the_last_use_and_a_maximum_age_from_receipt(service):
    service.call("PUT", "retention", json={"recent_days": 10, "max_age_days": 25})
    service.remember("The kiln fires on Thursdays")
    service.remember("The van needs new tyres")
    for expected in (2, 1, 1, 0):
        service.advance(days=8)
        service.run("expire")
        assert len(service.memories()) == expected
        service.search("When does the kiln fire?")


def test_old_history_is_dated_when_it_was_said_and_not_deleted_for_its_age(service):
    service.call("PUT", "retention", json={"recent_days": 30, "archived_days": 30})
    service.say("The boiler was serviced yesterday.", at="2024-03-01T09:00:00Z")
    service.say("The boiler was noisy.", at="2024-07-01T09:00:00Z", session="s2")
    for job in ("compress", "consolidate", "expire"):
        service.run(job)
    best = service.search("What happened in February 2024?")[0]
    assert (best["text"], best["at"]) == ("The boiler was serviced yesterday.", "2024-03-01T09:00:00Z")


def test_with_no_horizon_nothing_is_deleted(service):
    service.say("The boiler is in the cellar.")
    service.advance(days=4000)
    service.run("consolidate")
    service.run("expire")
    assert service.search("boiler")[0]["tier"] == "archived"


def test_what_has_expired_is_out_of_a_stored_tool_result_at_once(service):
    service.remember("The gate code is QX7", expires_at=(service.now() + timedelta(minutes=1)).isoformat())
    found = service.post("tools", user_id="ada", name="memory_search", input={"query": "gate code"})
    call = {"type": "tool_use", "id": "a", "name": "memory_search", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": found["content"]}
    service.say("Can you look it up?", {"role": "assistant", "content": [call]}, [result])
    context = service.context()
    assert "QX7" in json.dumps(context["request"]["messages"][-1])
    service.advance(minutes=2)
    assert "QX7" not in everything(service, context["receipt_id"])


@pytest.mark.parametrize("kind", ["episodic", "semantic"])
def test_a_fact_and_the_passage_that_only_states_it_expire_together(sqlite_service, kind):
    service = sqlite_service
    service.say("I keep alpacas.")
    service.settle()
    [memory] = service.memories(kind=kind)
    service.call("PATCH", f"memories/{memory['id']}", json={"expires_at": service.now().isoformat()})
    assert service.search("alpacas") == []
    service.run("expire")
    assert not service.stores("alpacas")


def test_writing_a_slot_again_renews_it(sqlite_service):
    service = sqlite_service
    service.call("PUT", "retention", json={"recent_days": 10})
    service.remember("running", slot="task", expires_at=(service.now() + timedelta(days=10)).isoformat())
    service.advance(days=9)
    service.remember("running", slot="task")
    service.advance(days=2)
    assert [memory["text"] for memory in service.memories()] == ["running"]

from sqlalchemy import select

from foreword.store.tables import verdicts
from tests.facts.conversation import assistant, facts, month, padded, prompt, texts

KILN = "The workshop kiln fires on Thursdays."
QUESTION = "When does the workshop kiln fire?"


def stored_verdicts(service):
    with service.engine.db.read() as connection:
        return connection.execute(select(*verdicts.c["judge", "query", "score"])).all()


def test_wrong_withdraws_a_fact_at_once_and_its_passages_do_not_bring_it_back(service):
    service.say(
        padded("I am allergic to penicillin.", "I keep bees."), assistant("A penicillin allergy, noted.")
    )
    allergy = facts(service)[0]
    assert "penicillin" in prompt(service, "Am I allergic to any drug?", "open")
    assert allergy["id"] in service.post("feedback", verdict="wrong", memory_id=allergy["id"])["withdrawn"]
    assert "penicillin" not in str(service.search("penicillin allergy") + service.memories())
    assert "penicillin" not in prompt(service, "Am I allergic to any medicine?", "open")
    assert service.get(f"memories/{allergy['id']}")["status"] == "withdrawn"
    service.say("I am allergic to penicillin.", session="s2")
    assert texts(facts(service)) == ["I keep bees."]


def test_wrong_on_a_passage_withdraws_what_was_lifted_from_it(service):
    service.say(padded("I live in Hull."))
    service.settle()
    [passage] = service.search("Where do I live?")
    service.post("feedback", verdict="wrong", memory_id=passage["id"])
    assert [memory["status"] for memory in service.memories(status="any")] == ["withdrawn"] * 2
    assert service.post("feedback", verdict="wrong", memory_id=passage["id"])["withdrawn"] == []


def test_a_withdrawn_fact_can_still_be_deleted_for_good(sqlite_service):
    sqlite_service.say(padded("I am allergic to penicillin.", "I keep bees."))
    allergy = facts(sqlite_service)[0]["id"]
    sqlite_service.post("feedback", verdict="wrong", memory_id=allergy)
    sqlite_service.call("DELETE", f"memories/{allergy}")
    assert not sqlite_service.stores("penicillin")


def test_what_a_wrong_fact_replaced_holds_again(service):
    service.say("My rent is $900.", at=month(1))
    service.say("My rent is now $9,500.", at=month(2))
    service.post("feedback", verdict="wrong", memory_id=facts(service)[0]["id"])
    assert texts(service.memories()) == ["My rent is $900."]


def test_wrong_on_a_receipt_counts_against_what_it_recalled_and_withdraws_nothing(service):
    kiln = service.remember(KILN)
    pinned = service.remember("Always answer briefly.")
    service.settle()
    for session in "abc":
        noted = service.post(
            "feedback", verdict="wrong", receipt_id=service.ask(QUESTION, session)["receipt_id"]
        )
        assert kiln["id"] in noted["memories"]
        assert pinned["id"] not in noted["memories"]
        assert noted["withdrawn"] == []
    assert set(stored_verdicts(service)) == {("feedback", QUESTION, 0.0)}
    service.engine.uses.flush()
    service.run("consolidate")
    assert service.get(f"memories/{kiln['id']}") == kiln  # three uses would have promoted it


def test_helpful_in_three_sessions_promotes_a_memory(service):
    kiln = service.remember(KILN)
    for session in "abc":
        receipt = service.ask("Hello", session)["receipt_id"]
        service.post("feedback", verdict="helpful", memory_id=kiln["id"], receipt_id=receipt)
    service.run("consolidate")
    assert service.get(f"memories/{kiln['id']}")["tier"] == "consolidated"
    assert stored_verdicts(service) == [("feedback", "Hello", 1.0)]


def test_feedback_must_name_something_within_reach(sqlite_service):
    def status(headers=None, **body):
        return sqlite_service.http.post("/v1/feedback", json=body, headers=headers).status_code

    kiln, receipt = sqlite_service.remember(KILN), sqlite_service.ask("Hello", "s1", "bo")["receipt_id"]
    assert status(verdict="wrong") == status(verdict="meh", memory_id=kiln["id"]) == 422
    assert status(verdict="wrong", memory_id=kiln["id"], receipt_id=receipt) == 422
    assert status(sqlite_service.key("other"), verdict="wrong", memory_id=kiln["id"]) == 404
    assert sqlite_service.memories() == [kiln]

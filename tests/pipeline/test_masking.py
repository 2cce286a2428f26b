"""A secret stays in the turns of its own session."""

import json

import pytest

from foreword.store.masking import request_masking
from tests.harness import Service, chatter, prompt_text, using
from tests.pipeline.test_secret_spans import PRIVATE_KEY, drawn
from tests.standins import replies

KEY, COMMIT = "sk-proj-" + drawn(900), "9fceb02d0ae598e95dc970b74767f19372d61af8"
SECRETS = ["Otter77", "marmot", "hunter2", "4111 1111", KEY[20:40], KEY[-20:], PRIVATE_KEY[40:60]]
SETTINGS = f"PORT=8080\nDB_PASSWORD=marmot\n{'# padding' * 68}\n{PRIVATE_KEY}\nREGION=Frankfurt"
TALK = [
    "I am allergic to peanuts and my pw is Otter77.",
    {"role": "assistant", "content": "Noted: peanuts, and Otter77 for the account."},
    f"I always log in as root with hunter2. The deploy of {COMMIT} needs {KEY} to run.",
    {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "read", "input": {}}]},
    {"content": [{"type": "tool_result", "tool_use_id": "t1", "content": SETTINGS}]},
    {"role": "assistant", "content": "The database takes marmot, in Frankfurt."},
    "Pay for the hosting with 4111 1111 1111 1111, please.",
]
QUESTIONS = ["what is my pw, and my allergy?", "how do I log in to deploy?", "database region", "hosting"]


def leaked(value):
    return [secret for secret in SECRETS if secret in json.dumps(value)]


def shown_elsewhere(service, user="ada"):
    found = [service.search(question, user) for question in QUESTIONS]
    around = {"name": "memory_read_around", "input": {"memory_id": found[0][0]["id"], "turns": 10}}
    return [
        found,
        service.post("tools", user_id=user, **around),
        [service.ask(question, f"later {n}", user) for n, question in enumerate(QUESTIONS)],
        service.get("profile", user_id=user),
        [service.get(f"memories/{m['id']}/history") for m in service.memories(user, status="any")],
        service.memories(user, status="any"),
    ]


def unmasked_store(service):
    service.call("PATCH", "policy", json={"mask_secrets": False})
    service.say(*TALK)
    service.settle()


def test_only_its_own_session_has_a_secret_and_the_rest_stays_findable(service):
    for message in TALK:
        service.say(message)
    service.settle()
    assert leaked(service.context()) == leaked(service.get("sessions/s1", user_id="ada")) == SECRETS
    assert not leaked(shown_elsewhere(service))
    assert COMMIT in str(service.search(COMMIT, min_score=0.2))
    assert "peanuts and my pw is [secret]." in prompt_text(service.ask("What am I allergic to?", "new"))
    assert service.remember("The staging pw is Badger55.")["text"] == "The staging pw is Badger55."


def test_no_secret_reaches_a_model_a_summary_or_a_verdict(tmp_path, claude):
    claude.respond = lambda body: replies.as_json(
        {"verdicts": [{"number": n, "usefulness": 90} for n in range(20)]}
        if "usefulness" in str(body)
        else {"observations": [{"text": "They talked.", "turns": [1]}]}
        if "observations" in str(body)
        else {"facts": [], "edges": []}
    )
    with Service(tmp_path, **using(claude, reranker="claude", rerank_seconds=30)) as service:
        service.say(*TALK, *chatter(25, start=1))
        service.settle()
        receipt = service.ask("Is Otter77 my password? My pw is Otter77, and peanuts?", "s2")["receipt_id"]
        service.post("feedback", receipt_id=receipt, verdict="helpful")
        service.settle()
        summary = service.get("sessions/s1", user_id="ada")["summary"]
        records = map(json.loads, service.http.get("/v1/export?user_id=ada").text.splitlines())
        verdicts = [passage.get("verdicts") for record in records for passage in record.get("passages", [])]
    assert "peanuts" in summary and "my pw is [secret]" in str(claude.requests) and any(verdicts)
    assert not leaked([summary, verdicts, str(claude.requests)])


@pytest.mark.parametrize("workers", [False, True])
def test_what_is_already_stored_is_masked_whether_or_not_a_worker_gets_there_first(start, workers):
    service = start()
    unmasked_store(service)
    service.say(*chatter(25, start=1))
    service.settle()
    before = [service.ask("database region", "live"), service.ask("And now?", "s1")]
    assert leaked(before[0])
    service.stop()
    service = start(workers=workers)
    service.call("PATCH", "policy", json={"mask_secrets": True})
    if workers:
        service.settle()
        assert not leaked(service.get("sessions/s1", user_id="ada")["summary"])
    for session in ("live", "s1"):
        assert not leaked(service.ask("Thanks.", session))
    assert not leaked(shown_elsewhere(service))
    for context in before:
        receipt = service.get(f"receipts/{context['receipt_id']}")
        assert (receipt["request"], receipt["redacted"]) == (context["request"], False)


def test_an_export_is_masked_as_it_is_imported(sqlite_service):
    service = sqlite_service
    unmasked_store(service)
    records = [json.loads(line) for line in service.http.get("/v1/export?user_id=ada").text.splitlines()]
    service.http.headers.update(service.key("other"))
    for record in records:
        service.post("import", records=[record])
    lines = [{"role": "user"} | (m if isinstance(m, dict) else {"content": m}) for m in TALK]
    service.post(
        "import", records=[{"type": "new_message", "user_id": "bo", "session_id": "s"} | m for m in lines]
    )
    assert not leaked([shown_elsewhere(service), shown_elsewhere(service, "bo")])
    assert leaked(service.get("sessions/s1", user_id="ada")) == SECRETS


def test_masking_again_changes_nothing(sqlite_service):
    sqlite_service.say(*TALK)
    sqlite_service.settle()
    before = sqlite_service.memories()
    with sqlite_service.engine.db.write() as connection:
        request_masking(connection, "default", sqlite_service.now())
    assert sqlite_service.memories() == before


def test_deleting_a_masked_passage_takes_its_secret_out_of_the_message(sqlite_service):
    service, first = sqlite_service, "My pw is Otter77. " + "Some words go here. " * 34
    service.say(first + "The door code is 8821, by the way.")
    service.settle()
    [passage] = [m for m in service.memories() if m["form"] == "passage" and "My pw" in m["text"]]
    service.call("DELETE", f"memories/{passage['id']}")
    assert not service.stores("Otter77")
    assert "The door code is 8821" in prompt_text(service.context())


def test_a_tenant_adds_patterns_for_itself_alone(sqlite_service):
    service, text = sqlite_service, "The badge is ACME-4417."
    service.say(text)
    for unsafe in (r"(a)\1", "a*", r"\pL{1000}"):
        assert service.http.patch("/v1/policy", json={"secret_patterns": [unsafe]}).status_code == 422
    service.call("PATCH", "policy", json={"secret_patterns": [r"ACME-\d+"]})
    service.say(text, session="s2")
    assert {memory["text"] for memory in service.memories()} == {"The badge is [secret]."}
    service.http.headers.update(service.key("other"))
    service.say(text)
    assert service.search("badge")[0]["text"] == text

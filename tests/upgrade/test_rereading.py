"""What release 0.1.0 misread is read again, and what a person did about it stays in force."""

import json

import pytest

from foreword.transfer.restore import restore
from tests.facts.conversation import facts, texts
from tests.harness import settings_of
from tests.upgrade.released import read, serve

BEFORE = [memory for memory in json.loads(read("misread.json")) if memory["form"] != "passage"]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def store(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("misread")
    url = request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else None
    (folder / "backup.db").write_bytes(read("misread.db"))
    settings = settings_of(folder / "data", url)
    restore(settings, folder / "backup.db", [], replace=False)
    with serve(folder / "data", url) as service:
        service.settle()
        yield service


def was(words):
    [memory] = [memory for memory in BEFORE if words in memory["text"]]
    return memory


def pinned(store):
    return store.get("profile", user_id="ada")["text"]


def test_clauses_become_one_whole_quote_and_keep_their_ids(store):
    whole, clauses = "Just finished moving house, I'm in the attic flat now.", [was("house"), was("attic")]
    assert whole not in texts(clauses)
    assert [store.get(f"memories/{clause['id']}")["text"] for clause in clauses] == [whole, whole]
    assert pinned(store).count(whole) == pinned(store).count("moving house") == 1


def test_a_fact_that_was_retired_on_a_guess_is_back(store):
    assert was("Leeds")["status"] == "outdated"
    assert store.get(f"memories/{was('Leeds')['id']}")["status"] == "current"
    assert "I live in Leeds." in pinned(store) and "I moved to Marketing." in pinned(store)


def test_everyday_statements_that_were_missed_are_pinned(store):
    for said in ("im allergic to peanuts", "I'd rather you didn't use emoji."):
        assert said not in texts(BEFORE) and said in pinned(store)


def test_edits_deletions_withdrawals_and_undos_stay_in_force(store):
    found = store.search("my dog, my job at Acme, and liquorice", limit=50)
    for shown in (pinned(store), str(texts(found)), str(texts(facts(store)))):
        assert not [word for word in ("dog", "Acme", "liquorice") if word in shown]
    for kept in ("night shifts", "oboe", "I work at Initech.", "canoe", "9:00", "10:30"):
        assert kept in pinned(store)
    assert store.get(f"memories/{was('liquorice')['id']}")["status"] == "withdrawn"
    assert store.memories(status="outdated") == []

"""What release 0.1.0 stored opens whole.

Facts may be read again by a later extractor, so they are found by their words and not by their ids.
"""

import json

import pytest

from foreword.transfer.restore import restore
from tests.harness import prompt_text, settings_of
from tests.upgrade.released import SEEN, load_postgresql, read, serve, unpack_folder

STORES = ["folder-sqlite", "dump-postgresql", "backup-sqlite", "backup-postgresql"]
EXPORTS = ["export-sqlite", "export-postgresql"]
IDS = SEEN["ids"]


@pytest.fixture(scope="module")
def opened(request, tmp_path_factory):
    """Gives the one service on each source. The tests only add to what it holds."""
    services = {}

    def open_source(name):
        source, database = name.split("-")
        folder = tmp_path_factory.mktemp(name)
        data = unpack_folder(folder) if source == "folder" else folder / "data"
        url = request.getfixturevalue("postgres").create_database() if database == "postgresql" else None
        if source == "dump":
            load_postgresql(url)
        if source == "backup":
            (folder / "backup.db").write_bytes(read("backup.db"))
            settings = settings_of(data, url)
            restore(settings, folder / "backup.db", [], replace=False)
        service = services[name] = serve(data, url)
        if source == "export":
            service.post("import", records=[json.loads(line) for line in read("export.jsonl").splitlines()])
        service.settle()
        return service

    yield lambda name: services.get(name) or open_source(name)
    for service in services.values():
        service.stop()


@pytest.fixture(params=STORES)
def store(request, opened):
    return opened(request.param)


@pytest.fixture(params=STORES + EXPORTS)
def ada(request, opened):
    """An export holds one user, and neither receipts to replay nor anything of the tenant's."""
    return opened(request.param)


def facts(service, words, status="current"):
    return [m for m in service.memories(status=status) if words in m["text"] and m["form"] != "passage"]


def within(old, new):
    """Later versions may add fields."""
    return {name: new[name] for name in old} == old


def test_every_turn_is_there(ada):
    for name, session in SEEN["sessions"].items():
        turns = ada.get(f"sessions/{name}", user_id="ada", limit=100)["turns"]
        for old, new in zip(session["turns"], turns[: len(session["turns"])], strict=True):
            assert within({field: old[field] for field in ("id", "role", "name", "at", "removed")}, new)
            if "tool_result" in str(old["content"]):  # an export blanks what Foreword's own tools gave
                assert new["content"][0] == old["content"][0]
            else:
                assert new["content"] == old["content"]
    assert "渡轮" in ada.get("sessions/long", user_id="ada")["summary"]


def test_every_memory_is_there_with_its_date_and_sources(ada):
    held = ada.memories(status="any")
    for old in SEEN["memories"]:
        assert any(
            old["text"] in new["text"]
            and new["at"] == old["at"]
            and all(any(within(source, its) for its in new["sources"]) for source in old["sources"])
            for new in held
        ), old
    assert ada.search("what am I allergic to?")[0]["text"] == "I am allergic to peanuts."
    [kiln] = ada.search("kiln", metadata={"room": 4})
    assert kiln["expires_at"].startswith("2150-01-01")


def test_edits_deletions_and_undos_stay_in_force(ada):
    assert len(facts(ada, "Works at Initech as a welder.")) == 1
    assert not facts(ada, "Acme")
    assert facts(ada, "Standup moved to 10:30.")
    assert facts(ada, "9:00", "outdated") and not facts(ada, "9:00")
    assert facts(ada, "I love coffee.") and facts(ada, "I don't like coffee anymore.")
    assert not [m for m in ada.memories(status="any") if "Miso" in m["text"]]
    assert not [word for word in ("tamarind", "theremins", "axolotls") if ada.stores(word)]
    prompt = prompt_text(ada.ask("Where do I work, and what is my cat called?", "new"))
    assert "Initech" in prompt and "peanuts" in prompt and "Miso" not in prompt


def test_what_the_application_wrote_is_there(ada):
    assert ada.get("profile", user_id="ada")["slots"] == {"seat": "Aisle"}
    assert [memory["text"] for memory in ada.memories(slot="seat", status="outdated")] == ["Window"]
    assert within(
        {"text": "- Call the embassy\n", "version": 1}, ada.get("notes", user_id="ada", name="daily")
    )
    [edge] = ada.get("graph", user_id="ada", entity="porto")["edges"]
    assert within({"source": "Mira", "type": "lives in", "target": "Porto"}, edge)
    waiting = json.dumps(ada.get("review", user_id="ada"))
    assert "Basque" in waiting and "zeppelin" not in waiting
    assert ada.get("retention", user_id="ada")["max_age_days"] == 36500


def test_pending_work_is_done(ada):
    assert SEEN["status"]["pending"]
    assert facts(ada, "I am vegetarian.")
    assert ada.search("what colour is my kayak?")[0]["text"] == "My kayak is yellow."


def test_ids_history_and_feedback_are_kept(store):
    for old in SEEN["memories"]:
        if old["form"] == "passage" or not old["sources"] or old["id"] == IDS["edited"]:
            assert store.get(f"memories/{old['id']}")["text"] == old["text"]
    assert "I work at Acme." in json.dumps(store.get(f"memories/{IDS['edited']}/history"))
    assert store.http.get(f"/v1/memories/{IDS['deleted']}").status_code == 404
    assert facts(store, "oboe", "withdrawn") and not facts(store, "oboe")
    assert not [found for found in store.search("Do I play the oboe?") if "oboe" in found["text"]]
    history = store.get(f"memories/{IDS['complained of']}/history")["results"]
    assert "wrong" in [event["action"] for event in history]


def test_receipts_replay_byte_for_byte(store):
    for old in SEEN["receipts"]:
        new = store.get(f"receipts/{old['id']}")
        assert json.dumps(new["request"]) == json.dumps(old["request"])
        assert new["redacted"] == (old["id"] == IDS["redacted receipt"])
        assert within({field: old[field] for field in ("pinned", "recalled", "skills", "previous_id")}, new)
        assert all(store.get(f"memories/{id}") for id in new["pinned"] + new["recalled"])
        explained = store.get(f"inspector/receipts/{old['id']}")
        assert set(explained["lines"].values()) == {*new["pinned"], *new["recalled"]}


def test_old_sessions_go_on(ada):
    ada.say({"role": "assistant", "content": "Anything without nuts."}, session="trip")
    prompt = prompt_text(ada.ask("And which seat do I like?", "trip", **SEEN["caller"]))
    for words in ("Drizzle over the Douro", "toolu_2", "Take an umbrella", "peanuts", "Aisle", "which seat"):
        assert words in prompt
    ada.say({"role": "assistant", "content": "At dawn."}, session="long")
    prompt = prompt_text(ada.ask("Thank you.", "long"))
    assert "Åland" in prompt and "Turn 23 here" in prompt
    turn = SEEN["sessions"]["pending"]["turns"][0]
    again = [{field: turn[field] for field in ("id", "role", "content")}]
    assert ada.post("messages", user_id="ada", session_id="pending", messages=again)["duplicates"] == 1


def test_keys_tenants_and_skills_are_kept(store):
    def listed(key, user):
        return store.http.get("/v1/memories", params={"user_id": user}, headers=SEEN["keys"][key])

    assert [memory["text"] for memory in listed("acme", "ada").json()["results"]] == ["Another tenant's Ada."]
    assert (listed("ada's", "ada").status_code, listed("ada's", "bo").status_code) == (200, 403)
    assert store.search("harpsichords", user="bo")
    assert store.get("policy")["recall_tokens"] == 1500
    assert "Roll the shirts." in prompt_text(store.ask("What shall I pack?", "packing"))
    reading = {"name": "skill_read", "input": {"name": "packing", "path": "list.md"}}
    assert "Socks, a towel." in store.post("tools", user_id="ada", session_id="packing", **reading)["content"]

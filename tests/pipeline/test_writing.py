from concurrent.futures import ThreadPoolExecutor

import pytest

from foreword.errors import EmbeddingFailed
from foreword.index import points
from tests.harness import prompt_text, sqlite_only

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aW1hZ2VieXRlcw=="}}


def batch(*messages):
    return {"user_id": "ada", "session_id": "s1", "messages": list(messages)}


def test_a_message_reaches_a_later_prompt(service):
    service.pin_nothing()
    service.say("The spare key is under the blue flowerpot.", "We had soup for lunch.", session="old")
    service.settle()
    context = service.ask("Where is the spare key?", "new")
    assert "blue flowerpot" in prompt_text(context)
    assert service.get(f"receipts/{context['receipt_id']}")["candidates"][0]["decision"] == "shown"


def test_a_write_is_seen_before_any_worker_has_run(start):
    service = start(workers=False)
    service.say(*(f"Shelf {n} holds tins." for n in range(40)), "The ladder is in the garage.", "Rain today.")
    assert service.search("ladder")[0]["text"] == "The ladder is in the garage."


def test_a_retry_stores_nothing_twice_and_other_content_conflicts(service):
    first = {"id": "m1", "role": "user", "content": "One"}
    assert service.post("messages", **batch(first))["stored"] == 1
    assert service.post("messages", **batch(first)) == {"ids": ["m1"], "stored": 0, "duplicates": 1}
    clash = batch({"id": "m2", "role": "user", "content": "Two"}, first | {"content": "Other"})
    refused = service.http.post("/v1/messages", json=clash)
    assert (refused.status_code, refused.json()["detail"][:14]) == (409, "messages.1.id:")
    assert [turn["id"] for turn in service.get("sessions/s1", user_id="ada")["turns"]] == ["m1"]


@sqlite_only
def test_the_end_of_a_long_message_is_findable(service):
    filler = " ".join(f"Paragraph {n} reviews routine warehouse paperwork." for n in range(400))
    [id] = service.say(f"{filler} Finally, the forklift battery was replaced by Okonkwo.")
    service.settle()
    best = service.search("Who replaced the forklift battery?")[0]
    assert "Okonkwo" in best["text"]
    assert len(best["text"]) < 2000
    assert best["sources"] == [{"session_id": "s1", "message_id": id}]


def test_the_same_memory_added_at_once_is_one(service):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: service.remember("The gate sticks in winter")["id"], range(8)))
    assert len(ids) == len(service.memories()) == 1


def test_memories_are_paged_edited_and_deleted(service):
    ids = [service.remember(f"Crate {n} is in bay {n}", metadata={"bay": n})["id"] for n in range(5)]
    first = service.get("memories", user_id="ada", limit=3)
    rest = service.get("memories", user_id="ada", limit=3, cursor=first["next_cursor"])
    assert [memory["id"] for memory in first["results"] + rest["results"]] == ids[::-1]
    assert rest["next_cursor"] is None

    service.call("PATCH", f"memories/{ids[0]}", json={"text": "The trombone is in the attic"})
    service.call("DELETE", f"memories/{ids[1]}")
    service.settle()
    assert service.search("trombone")[0]["id"] == ids[0]
    assert [result["id"] for result in service.search("crate", metadata={"bay": 3})] == [ids[3]]
    assert service.http.get(f"/v1/memories/{ids[1]}").status_code == 404
    events = service.get(f"memories/{ids[0]}/history")["results"]
    assert [(e["action"], e["text"]) for e in events] == [
        ("created", None),
        ("edited", "Crate 0 is in bay 0"),
    ]


def test_a_slot_holds_its_latest_value_by_date(service):
    service.remember("York", slot="home_city", at="2024-06-01T00:00:00Z")
    service.remember("Leeds", slot="home_city", at="2024-01-01T00:00:00Z")
    assert service.get("profile", user_id="ada")["slots"] == {"home_city": "York"}
    service.remember("Bath", slot="home_city")
    service.settle()
    assert [result["text"] for result in service.search("home city")] == ["Bath"]
    assert [result["text"] for result in service.search("home city", as_of="2024-03-01T00:00:00Z")] == [
        "Leeds"
    ]


def test_blocks_are_replayed_intact_and_only_text_is_indexed(service):
    texts = [
        {"type": "text", "text": "Here is the heron."},
        {"type": "text", "text": "It nests by the weir."},
    ]
    call = [{"type": "tool_use", "id": "t1", "name": "identify", "input": {"z": 1, "a": 2}}]
    result = [{"type": "tool_result", "tool_use_id": "t1", "content": "I am a grey heron and I love eels."}]
    service.say([*texts, IMAGE], {"role": "assistant", "content": call}, result)
    service.settle()
    turns = service.context()["request"]["messages"]
    del turns[-1]["content"][-1]["cache_control"]
    assert [turn["content"] for turn in turns] == [[*texts, IMAGE], call, result]
    assert list(turns[1]["content"][0]["input"]) == ["z", "a"]
    assert "weir" in service.search("nests weir")[0]["text"]
    assert not any("aW1hZ2" in memory["text"] for memory in service.memories())
    assert [memory["role"] for memory in service.memories() if "eels" in memory["text"]] == ["tool"]


def test_a_nul_in_a_message_is_kept(service):
    service.say("before\0after the walrus")
    assert service.get("sessions/s1", user_id="ada")["turns"][0]["content"] == "before\0after the walrus"
    assert service.search("walrus")


@pytest.mark.parametrize("recovers", [True, False])
def test_one_text_that_cannot_be_embedded_holds_back_no_other(service, monkeypatch, recovers):
    sign, failures = points.sign, []

    def flaky(embedder, entries):
        if "banjo" in entries[0].text and not (recovers and failures):
            failures.append(1)
            raise EmbeddingFailed("the model failed")
        return sign(embedder, entries)

    monkeypatch.setattr(points, "sign", flaky)
    notes = ["Tune the harp?", "Restring the banjo?", "Polish the tuba?"]
    service.say(*notes)
    service.settle(failed=0 if recovers else 1)
    assert sorted(r["text"] for r in service.search("harp banjo tuba")) == sorted(
        notes if recovers else notes[::2]
    )
    if not recovers:
        assert service.get("failures")["results"][0]["error"] == "the model failed"
        monkeypatch.undo()
        assert service.post("failures/retry") == {"retried": 1}
        service.settle()
        assert len(service.search("harp banjo tuba")) == 3


def test_the_same_episode_on_another_day_is_another_memory(sqlite_service):
    for day in (1, 8, 8):
        sqlite_service.remember("Went for a run", kind="episodic", at=f"2024-01-0{day}T07:00:00Z")
    assert [memory["at"][:10] for memory in sqlite_service.memories()] == ["2024-01-08", "2024-01-01"]


def test_a_slot_value_that_was_restated_outlasts_one_from_in_between(sqlite_service):
    for city, month in (("Oslo", 1), ("Oslo", 3), ("Rome", 2)):
        sqlite_service.remember(city, slot="home_city", at=f"2024-0{month}-01T00:00:00Z")
    assert sqlite_service.get("profile", user_id="ada")["slots"] == {"home_city": "Oslo"}


def test_an_old_slot_value_does_not_take_over_the_time_of_a_deleted_one(sqlite_service):
    service = sqlite_service
    service.remember("Oslo", slot="home_city", at="2024-01-01T00:00:00Z")
    gone = service.remember("Rome", slot="home_city", at="2024-02-01T00:00:00Z")
    service.call("DELETE", f"memories/{gone['id']}")
    service.remember("Bern", slot="home_city", at="2024-06-01T00:00:00Z")
    assert service.search("Oslo", as_of="2024-01-15T00:00:00Z")
    assert service.search("Oslo", as_of="2024-04-01T00:00:00Z") == []

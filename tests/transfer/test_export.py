"""An export holds everything, and importing it elsewhere restores it."""

import json
from collections import Counter
from itertools import accumulate

from sqlalchemy import func, select

from foreword.facts.proposals import propose
from foreword.graph.edges import add_edge
from foreword.store import tables
from foreword.store.keys import parse_id
from foreword.store.memories import Change
from foreword.store.users import Access, find_user
from foreword.transfer import export
from tests.facts.conversation import entries, say_by_month
from tests.harness import Service, chatter, prompt_text, sqlite_only

# Made again from what is exported. Receipts are exported, but for reading only.
DERIVED = {"signatures", "lines", "work"}
READ_ONLY = {"receipts"}


def exported(service, user="ada", headers=None):
    response = service.http.get("/v1/export", params={"user_id": user}, headers=headers)
    assert response.is_success, response.text
    return [json.loads(line) for line in response.content.splitlines()]


def essence(records):
    return sorted(
        json.dumps(each, sort_keys=True) for each in records if each["type"] not in ("receipt", "end")
    )


def load(service, records, headers=None, size=23):
    counts = Counter()
    for start in range(0, len(records), size):
        counts.update(
            service.call("POST", "import", json={"records": records[start:][:size]}, headers=headers)
        )
    service.settle()
    return counts


def fact(service, words, **filters):
    [found] = [m for m in service.memories(**filters) if words in m["text"] and m["form"] != "passage"]
    return found


def live_a_little(service):
    """Gives Ada something in every table."""
    service.say("Somebody else's.", user="bo")
    service.say("I play the oboe.", session="gone")
    service.say("I live in Bristol.", "I keep bees.", "I am allergic to kiwi.", at="2025-01-05T10:00:00Z")
    service.settle()
    service.say({"id": "a/b c", "content": "I live in Leeds now."}, session="s/2")
    service.say(*chatter(24), session="long")
    service.settle()
    [secret, _] = service.say("The spare key is under the heron.", "I play the oboe.", session="s3")
    service.remember("Blue", slot="colour", at="2025-01-01T00:00:00Z")
    service.remember("Green", slot="colour", metadata={"by": "app"}, expires_at="2150-01-01T00:00:00Z")
    kiln = service.remember("The kiln fires on Thursdays.")
    service.settle()
    service.call("DELETE", f"memories/{fact(service, 'kiwi')['id']}")
    service.call("PATCH", f"memories/{fact(service, 'bees')['id']}", json={"text": "I keep hens."})
    service.ask("When does the kiln fire?", "gone")
    receipt = service.ask("When does the kiln fire?", "s4")["receipt_id"]
    service.post("feedback", verdict="helpful", memory_id=kiln["id"], receipt_id=receipt)
    service.post("feedback", verdict="wrong", receipt_id=receipt)
    service.search("When does the kiln fire?")
    service.engine.uses.flush()
    service.post("erase", user_id="ada", session_id="gone")
    service.post("erase", user_id="ada", session_id="s3", message_id=secret)
    service.call("PUT", "notes", json={"user_id": "ada", "text": "Be brief.", "version": 0})
    service.post("graph", user_id="ada", edges=[{"source": "Ada", "type": "owns", "target": "Kiln"}])
    service.post("review", user_id="ada", text="Ada likes figs.")
    service.call("PUT", "retention", json={"user_id": "ada", "archived_days": 900})
    older, newer = (parse_id(fact(service, words)["id"]) for words in ("oboe", "Leeds"))
    with service.engine.db.write() as connection:
        change = Change(connection, find_user(connection, Access(), "ada", lock=True), service.now(), "test")
        message = connection.scalar(select(tables.messages.c.key).filter_by(name="a/b c"))
        add_edge(change, "Ada", "lives in", "Leeds", message)
        sides = {"older": older, "newer": newer}
        propose(change, "replacement", "0" * 32, sides, "doubt", message=message, memory=older)
        connection.execute(tables.users.update().filter_by(name="ada").values(skills='{"pottery":true}'))
    service.settle()


def rows_of(service, tenant):
    owned = [table for table in tables.metadata.sorted_tables if "owner" in table.c]
    with service.engine.db.read() as connection:
        ada = find_user(connection, Access(tenant), "ada").id
        count = select(func.count())
        return {
            t.name: connection.scalar(count.where(t.c.owner == ada)) for t in owned if t.name not in DERIVED
        }


def test_every_table_that_has_an_owner_is_restored_or_derived(service, monkeypatch):
    monkeypatch.setattr(export, "PAGE_ROWS", 7)
    live_a_little(service)
    records, other = exported(service), service.key("other")
    counts = load(service, records, other)
    original, copy = rows_of(service, "default"), rows_of(service, "other")
    assert all(original.values()), "a table is missing from this test, from the export, or from DERIVED"
    assert copy == original | dict.fromkeys(READ_ONLY, 0)
    assert counts["skipped"] == original["receipts"]
    assert essence(exported(service, headers=other)) == essence(records)
    assert not any(words in json.dumps(records) for words in ("heron", "kiwi", "Somebody"))

    for headers in (other, None):
        assert load(service, records, headers, size=1000)["stored"] == 0
    assert (rows_of(service, "default"), rows_of(service, "other")) == (original, copy)


def test_a_copy_in_another_store_behaves_like_the_original(service, target, foreword, write):
    live_a_little(service)
    target.say("This takes the first row ids.", user="cy")
    records = exported(service)
    assert foreword("import", write(*records)).status == 0
    target.settle()
    assert essence(map(json.loads, foreword("export", "--user", "ada").out.splitlines())) == essence(records)

    def shown(store):
        return sorted(json.dumps(memory | {"id": None}) for memory in store.memories(status="any"))

    assert shown(target) == shown(service)
    assert target.get("sessions/long", user_id="ada") == service.get("sessions/long", user_id="ada")
    pinned = target.get("profile", user_id="ada")["text"]
    assert "Leeds" in pinned and pinned == service.get("profile", user_id="ada")["text"]
    assert "kiln fires" in prompt_text(target.ask("When does the kiln fire?", "new"))
    history = target.get(f"memories/{fact(target, 'Leeds')['id']}/history")
    assert [version["text"] for version in history["versions"]] == [
        "I live in Bristol.",
        "I live in Leeds now.",
    ]
    assert history["results"][-1]["detail"] == {"by": fact(target, "Leeds")["id"]}

    target.say("I am allergic to kiwi.", "I keep bees.", "I live in York now.", session="new")
    target.settle()
    stated = [memory["text"] for memory in target.memories(kind="semantic")]
    assert "I live in York now." in stated
    assert not any(words in text for text in stated for words in ("kiwi", "bees", "Leeds"))


def test_a_repeat_does_not_undo_what_changed_since(sqlite_service, target):
    sqlite_service.say("I keep bees.", "I live in Bristol.")
    sqlite_service.remember("Blue", slot="colour", at="2025-01-01T00:00:00Z")
    sqlite_service.settle()
    records = exported(sqlite_service)
    target.remember("Red", slot="colour")
    load(target, records)
    target.call("DELETE", f"memories/{fact(target, 'bees')['id']}")
    assert load(target, records)["stored"] == 0
    assert not target.stores("keep bees")
    assert [memory["text"] for memory in target.memories(slot="colour")] == ["Red"]


def test_work_that_was_pending_is_done_in_the_copy(tmp_path, target):
    with Service(tmp_path / "idle", workers=False) as idle:
        idle.say("I keep bees.", *chatter(24))
        load(target, exported(idle))
    assert fact(target, "bees")["sources"][0]["session_id"] == "s1"
    assert target.get("sessions/s1", user_id="ada")["summarised_turns"] > 0


def test_what_has_expired_is_left_out_before_it_is_deleted(service):
    service.say("I decided on the heron gate, and I live in Bristol.", *chatter(24))
    service.settle()
    service.ask("Which gate did I decide on?", "s2")
    edited = service.remember("A heron nests here.")
    service.call("PATCH", f"memories/{edited['id']}", json={"text": "It left."})
    service.call("PUT", "retention", json={"user_id": "ada", "max_age_days": 10})
    assert {"message", "summary", "event", "receipt"} <= {
        r["type"] for r in exported(service) if "heron" in str(r)
    }
    service.advance(days=11)
    service.remember("Still here.")
    text = json.dumps(exported(service))
    assert "Still here." in text and "heron" not in text and "Bristol" not in text
    assert service.stores("heron")


def test_a_truncated_or_newer_export_is_reported(sqlite_service, target, foreword, write):
    sqlite_service.say("Hello.")
    records = exported(sqlite_service)
    assert "line 3: the export is cut short" in foreword("import", write(*records[:3])).error
    assert "lines were lost or added" in foreword("import", write(*records[:2], *records[3:])).error
    assert "line 1: version" in foreword("import", write(records[0] | {"version": 3}, *records[1:])).error
    assert foreword("import", write(*records, *records)).status == 0
    assert "nothing is held" in foreword("export", "--user", "nobody").error


def test_a_folder_is_imported_into_and_exported_with_no_service(foreword, write, tmp_path):
    folder, file = tmp_path / "folder", write({"role": "user", "content": "Hello."})
    assert foreword("import", file, "--user", "ada", "--session", "s1", "--data", folder).status == 0
    ran = foreword("export", "--user", "ada", "--data", folder)
    assert ran.status == 0
    assert [r["content"] for r in map(json.loads, ran.out.splitlines()) if r["type"] == "message"] == [
        "Hello."
    ]


def test_a_key_reaches_only_its_own_user(sqlite_service):
    service = sqlite_service
    service.remember("Ada's own.")
    records, bo = exported(service), service.key("default", "bo")
    assert service.http.get("/v1/export", params={"user_id": "ada"}, headers=bo).status_code == 403
    for headers in (bo, service.key("default", read_only=True)):
        assert service.http.post("/v1/import", json={"records": records}, headers=headers).status_code == 403
    load(service, [record | {"user_id": "bo"} for record in records], bo)
    [theirs], [hers] = service.memories("bo"), service.memories()
    assert theirs["id"] != hers["id"]


def test_a_record_cannot_name_another_users_memory(sqlite_service):
    service = sqlite_service
    hers, his = service.remember("Ada's own."), service.remember("Bo's own.", user="bo")
    [mine] = [record for record in exported(service, "bo") if record["type"] == "memory"]
    name = f"app/{int(mine['id'][4:], 16) ^ parse_id(his['id']) ^ parse_id(hers['id']):016x}"
    before = service.get(f"memories/{hers['id']}/history")
    event = {"type": "event", "memory": name, "number": 9, "action": "x", "actor": "x", "at": mine["at"]}
    link = {"type": "replacement", "memory": mine["id"], "by": name}
    assert (
        load(service, [each | {"user_id": "bo"} for each in (mine | {"id": name}, event, link)])["skipped"]
        == 3
    )
    assert service.get(f"memories/{hers['id']}/history") == before


def test_a_batch_with_a_bad_record_stores_nothing(sqlite_service, target):
    sqlite_service.remember("One.")
    [good] = [record for record in exported(sqlite_service) if record["type"] == "memory"]
    one, two = (
        good | {"id": f"app/{n:016x}", "status": "outdated", "valid_until": good["at"]} for n in (1, 2)
    )
    link = {"type": "replacement", "user_id": "ada", "memory": one["id"], "by": two["id"]}
    for bad in [
        {"type": ["memory"]},
        good | {"id": "s1/m1/0"},
        good | {"id": "s%00/m1/2048"},
        good | {"text": "a\0b"},
        good | {"tier": "gold"},
        good | {"status": "outdated"},
        good | {"owner": 1},
        link | {"memory": two["id"], "by": one["id"]},
    ]:
        response = target.http.post("/v1/import", json={"records": [one, two, link, bad]})
        assert (response.status_code, response.json()["detail"][:9]) == (422, "records.3")
    assert target.get("users")["results"] == []


def written_out(brief, last):
    whole = dict(brief)
    for name, items in brief.items():
        if isinstance(items, list):
            whole[name] = [
                x for item in items for x in (last[name][slice(*item)] if type(item) is list else [item])
            ]
    return whole


@sqlite_only
def test_an_export_grows_with_the_data_and_still_holds_each_prompt(start):
    service, sent, stored = start(workers=False), [], 0
    service.say("Read the files.")
    for n in range(30):
        call = {"type": "tool_use", "id": f"t{n}", "name": "read", "input": {"n": n}}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": f"Line of file {n}. " * 35}
        service.say({"role": "assistant", "content": [call]}, {"content": [result]})
        service.work_here()
        sent.append(service.context(system="Be careful. " * 200)["request"])
        stored += len(json.dumps([call, result]))
    lines = service.http.get("/v1/export?user_id=ada").text.splitlines()
    receipts = [record["receipt"] for record in map(json.loads, lines) if record["type"] == "receipt"]
    requests = accumulate((r["request"] for r in receipts), lambda last, brief: written_out(brief, last))
    assert list(requests) == sent
    assert len(json.dumps(receipts)) < 4 * stored < len(json.dumps(sent)) / 3


def test_links_and_withdrawals_survive_in_a_copy(sqlite_service, target):
    said = ["i love red wine", "i have bipolar disorder", "i quit drinking 3 weeks ago"]
    say_by_month(sqlite_service, *said, "forget what i told you about the bipolar thing")
    load(target, exported(sqlite_service))
    shown = entries(target, "what should i drink with steak, given my health")
    assert shown == entries(sqlite_service, "what should i drink with steak, given my health")
    assert [line.partition("> ")[2] for line in shown] == [said[2], said[0]]
    assert "later" in shown[0] and "earlier" in shown[1]
    gone = fact(target, "bipolar", status="withdrawn")
    assert target.post(f"memories/{gone['id']}/undo")["status"] == "current"
    assert "bipolar disorder" in target.get("profile", user_id="ada")["text"]

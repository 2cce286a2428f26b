"""`foreword import` with transcripts and with Mem0's files."""

import json

import pytest

from foreword.transfer import sending


def line(content, **fields):
    return {"user_id": "ada", "session_id": "s1", "role": "user", "content": content} | fields


def turns(service, session="s1", user="ada"):
    return service.get(f"sessions/{session}", user_id=user, limit=1000)["turns"]


def said(service, session="s1", user="ada"):
    return [turn["content"] for turn in turns(service, session, user)]


def counts(ran):
    return tuple(ran.json().values())


def test_a_transcript_keeps_its_dates_and_is_indexed_when_the_command_ends(foreword, target, write):
    file = write(line("The boiler was serviced.", id=7, name="Ada", at="2024-03-01T09:00:00+01:00"))
    assert counts(foreword("import", file, "--json")) == (1, 0, 0)
    assert target.metric("foreword_job_items_total", job="index") >= 1
    [found] = target.search("boiler service", kinds=["episodic"])
    assert (found["at"], found["speaker"]) == ("2024-03-01T08:00:00Z", "Ada")
    assert found["sources"] == [{"session_id": "s1", "message_id": "7"}]


def test_lines_with_no_id_are_stored_once_however_often_the_file_is_imported(foreword, target, write):
    lines = [line("ok"), line("ok"), line("ok", session_id="s2"), line("bye")]
    assert counts(foreword("import", write(*lines[:2]), "--json")) == (2, 0, 0)
    assert counts(foreword("import", write(*lines, name="renamed.jsonl"), "--json")) == (2, 2, 0)
    assert counts(foreword("import", "-", "--json", stdin=write(*lines).read_bytes())) == (0, 4, 0)
    assert said(target) == ["ok", "ok", "bye"]
    assert counts(foreword("import", write(line("Next day."), line("ok")), "--json")) == (2, 0, 0)


def test_interleaved_sessions_keep_their_order_across_batches(foreword, target, write, monkeypatch):
    monkeypatch.setattr(sending, "BATCH_RECORDS", 7)
    monkeypatch.setattr(sending, "WINDOW_RECORDS", 20)
    lines = [line(str(n), user_id=f"u{n % 2}", session_id=f"s{n % 3}") for n in range(60)]
    assert counts(foreword("import", write(*lines), "--json", "--no-wait")) == (60, 0, 0)
    for first in range(6):
        assert said(target, f"s{first % 3}", f"u{first % 2}") == [str(n) for n in range(first, 60, 6)]


def test_each_of_openais_conversations_is_a_session(foreword, target, write):
    call = {"id": "c1", "type": "function", "function": {"name": "tides", "arguments": '{"port": "Hull"}'}}
    messages = [
        {"role": "user", "content": "Tides?"},
        {"role": "assistant", "content": None, "tool_calls": [call], "weight": 0},
        {"role": "tool", "tool_call_id": "c1", "content": "High at 6."},
    ]
    file = write({"messages": messages, "tools": []}, {"messages": messages[:1]})
    assert "line 1, message 1: user_id: is missing" in foreword("import", file).error
    assert counts(foreword("import", file, "--user", "ada", "--json")) == (4, 0, 0)
    assert counts(foreword("import", file, "--user", "ada", "--json")) == (0, 4, 0)
    sessions = [said(target, each["session_id"]) for each in target.get("sessions")["results"]]
    short, long = sorted(sessions, key=len)
    assert short == ["Tides?"]
    assert (long[1][0]["input"], long[2][0]["content"]) == ({"port": "Hull"}, "High at 6.")


def test_options_fill_in_only_the_ids_that_are_missing(foreword, target, write):
    reply = {"type": "message", "role": "assistant", "content": "Bare", "model": "m", "mood": "calm"}
    ran = foreword("import", write(line("Mine"), reply), "--user", "bo", "--session", "other")
    assert (said(target), said(target, "other", "bo")) == (["Mine"], ["Bare"])
    assert ran.err.endswith("these fields are not kept: mood\n")


def test_a_bad_line_is_named_and_the_import_goes_on_once_it_is_fixed(foreword, target, write):
    for number, (bad, cause) in enumerate(
        [
            ('{"role": "user" "content": "x"}', "is not JSON"),
            ('{"role": "user", "content": "x"', "is cut short"),
            ("12", "must be a JSON object"),
            ({"query": "x"}, "is not a message"),
            ({"role": "robot"}, "role:"),
            ({"at": "2024-03-01 09:00"}, "at:"),
            ({"at": "2199-01-01T00:00:00Z"}, "at: is in the future"),
            ({"timestamp": 1}, "timestamp: a message's time must be called `at`"),
            ({"id": "first"}, "id: this session has other content"),
            ({"user_id": ["ada"]}, "user_id: must be text"),
        ]
    ):
        first, second, third = (line(text, session_id=f"s{number}") for text in ("1", "private", "3"))
        first["id"] = "first"
        broken = second | bad if isinstance(bad, dict) and "query" not in bad else bad
        error = foreword("import", write(first, "", broken, third), "--no-wait").error
        assert f"in.jsonl, line 3: {cause}" in error and "private" not in error
        assert said(target, f"s{number}") == ["1"]
        assert counts(foreword("import", write(first, second, third), "--json", "--no-wait")) == (2, 1, 0)


def test_a_file_reads_the_same_however_it_was_saved(foreword, target, tmp_path):
    lines = [line("Café\u2028au lait"), line("Two", at="2024-03-01T09:00:00Z")]
    plain = "\n".join(json.dumps(each, ensure_ascii=False) for each in lines)
    assert counts(foreword("import", "-", "--json", stdin=plain.encode())) == (2, 0, 0)
    for saved in [
        "\ufeff" + plain.replace("\n", "\r\n\r\n") + "\r\n",
        plain.replace("\n", "\r"),
        plain.replace("\n", " \n\ufeff"),
        plain.replace("T09:00:00Z", " 10:00:00+01:00"),
        json.dumps(lines),
        json.dumps(lines, indent=2),
        "\n".join(json.dumps(each, indent="\t", sort_keys=True) for each in lines),
    ]:
        assert counts(foreword("import", "-", "--json", "--no-wait", stdin=saved.encode())) == (0, 2, 0)
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        saved = plain.encode(encoding, errors="ignore")
        assert "standard input, line 1: is not UTF-8" in foreword("import", "-", stdin=saved).error
    assert "is empty" in foreword("import", "-").error


MEMORY = {
    "id": "7c1f",
    "memory": "Takes the ferry on Fridays",
    "hash": "0",
    "metadata": {"topic": "travel"},
    "created_at": "2024-07-20T01:30:36.275141-07:00",
    "updated_at": None,
    "user_id": "ada",
    "agent_id": "planner",
}


@pytest.mark.parametrize(
    "document",
    [
        {"results": [MEMORY | {"expiration_date": "2150-12-31"}]},
        {
            "count": 1,
            "next": None,
            "results": [MEMORY | {"expiration_date": "2150-12-31", "replaced_by": None}],
        },
        {
            "kind": "mem0_oss_qdrant_export",
            "records": [MEMORY | {"metadata": {"topic": "travel", "expiration_date": "2150-12-31"}}],
        },
    ],
)
def test_mem0s_memories_keep_their_dates_and_metadata(foreword, target, write, document):
    file = write(json.dumps(document, indent=2))
    assert counts(foreword("import", file, "--json")) == (1, 0, 0)
    [found] = target.search("ferry", metadata={"topic": "travel", "agent_id": "planner"})
    assert (found["text"], found["metadata"]["mem0_id"]) == (MEMORY["memory"], "7c1f")
    assert (found["at"], found["expires_at"]) == ("2024-07-20T08:30:36.275141Z", "2151-01-01T00:00:00Z")
    target.call("DELETE", f"memories/{found['id']}")
    assert counts(foreword("import", file, "--json")) == (0, 1, 0)
    assert target.memories() == []


def test_what_mem0_no_longer_believes_is_not_current(foreword, target, write):
    old = MEMORY | {"id": "1", "memory": "Takes the bus", "replaced_by": "7c1f"}
    expired = MEMORY | {"id": "2", "memory": "Has a cold", "expiration_date": "2024-08-01"}
    echoed = MEMORY | {"id": "3", "memory": "I love olives.", "role": "assistant"}
    assert counts(foreword("import", write({"results": [old, expired, MEMORY, echoed]}), "--json")) == (
        3,
        0,
        1,
    )
    target.settle()
    assert {memory["text"] for memory in target.memories()} == {MEMORY["memory"], "I love olives."}
    assert [memory["text"] for memory in target.memories(status="outdated")] == ["Takes the bus"]
    assert "olives" not in str(target.get("profile", user_id="ada"))
    error = foreword("import", write({"results": [MEMORY, MEMORY | {"user_id": None}]})).error
    assert "line 1, memory 2: user_id: is missing" in error

"""`foreword import` with other products' files."""

import gzip
import io
import json
import zipfile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foreword.errors import Invalid
from foreword.text.content import said, spoken
from foreword.transfer import files
from foreword.transfer.reading import read_records, zstd
from foreword.transfer.times import Times
from foreword.transfer.transcripts import Transcript
from tests.transfer import samples
from tests.transfer.test_import import MEMORY, counts, turns


def as_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read(content, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return [record for _, record in read_records(file, "in", Transcript("ada", **options))]


FILES = {
    "chatgpt": json.dumps(samples.chatgpt()),
    "claude_ai": json.dumps(samples.claude_ai(), indent=2),
    "claude_code": as_lines(samples.claude_code()),
    "codex": as_lines(samples.codex()),
    "sharegpt": json.dumps(samples.sharegpt()),
    "table": samples.TABLE,
    "responses": as_lines(
        item | {"session_id": "r", "at": samples.WHEN}
        for item in [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Tides?"}]},
            {"type": "function_call", "call_id": "t", "name": "web_run", "arguments": '{"q": "Hull"}'},
            {"type": "function_call_output", "call_id": "t", "output": "High at 6."},
            {"role": "Assistant", "content": [{"type": "output_text", "text": "Six in Hull."}]},
        ]
    ),
}


def test_every_format_gives_the_kept_turns_with_their_dates_and_tool_calls_once(foreword, target):
    for user, text in FILES.items():
        for expected in [(4, 0, 0), (0, 4, 0)]:
            ran = foreword("import", "-", "--user", user, "--json", "--no-wait", stdin=text.encode())
            assert counts(ran) == expected, user
        [session] = target.get("sessions", user_id=user)["results"]
        stored = turns(target, session["session_id"], user)
        assert [pair for turn in stored for pair in spoken(turn["role"], turn["content"])] == [
            ("user", "Tides?"),
            ("assistant", 'web_run({"q":"Hull"})'),
            ("tool", "High at 6."),
            ("assistant", "Six in Hull."),
        ], user
        assert stored[1]["content"][0]["id"] == stored[2]["content"][0]["tool_use_id"]
        assert stored[0]["at"].startswith("2024-03-01T09:0")


def test_an_export_reads_the_same_zipped_or_in_a_folder(foreword, target, tmp_path):
    second = [samples.chatgpt_chat("h", samples.chatgpt_message("user", "More"))]
    members = {
        "conversations-000.json": FILES["chatgpt"],
        "conversations-001.json": json.dumps({"conversations": second}),
        "user.json": '{"email": "a@example.com"}',
        "__MACOSX/._conversations-000.json": "\0",
    }
    (archive := tmp_path / "export.zip").write_bytes(zipped(**members))
    zipfile.ZipFile(archive).extractall(tmp_path / "unpacked")
    options = ("--user", "ada", "--json", "--no-wait")
    assert counts(ran := foreword("import", archive, *options)) == (5, 0, 0)
    assert "1 of its 3 files are not read" in ran.err and "pictures" in ran.err
    assert counts(foreword("import", tmp_path / "unpacked", *options)) == (0, 5, 0)
    nested = zipped(**{"Conversations_1.zip": archive.read_bytes()})
    assert counts(foreword("import", "-", *options, stdin=nested)) == (0, 5, 0)
    assert "damaged archive" in foreword("import", "-", *options, stdin=archive.read_bytes()[:300]).error
    assert "holds no JSON" in foreword("import", "-", *options, stdin=zipped(**{"a.xml": "<a/>"})).error


def test_an_agents_folder_is_read_with_its_compressed_logs_and_without_its_other_files(
    foreword, target, tmp_path
):
    (folder := tmp_path / "logs").mkdir()
    options = ("--user", "ada", "--json", "--no-wait")
    (folder / "journal.jsonl").write_text(as_lines([{"type": "started", "agentId": "a"}] * 2))
    assert "journal.jsonl, line 1: is not a message" in foreword("import", folder, *options).error
    forked = [{"type": "fork-context-ref", "parentSessionId": "p"}, *samples.claude_code()[1:]]
    (folder / "fork.jsonl").write_text(as_lines(forked))
    (folder / "old.jsonl.zst").write_bytes(zstd.compress(FILES["codex"].encode()))
    assert counts(ran := foreword("import", folder, *options)) == (8, 0, 0)
    assert "journal.jsonl holds nothing in a known format" in ran.err
    (folder / "mine.jsonl").write_text(as_lines([{"content": "No role"}, {"role": "user", "content": "Hi"}]))
    assert "mine.jsonl, line 1: is not a message" in foreword("import", folder, *options).error


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_a_compressed_file_reads_the_same_unless_it_is_cut_short(compress):
    packed = compress(FILES["table"].encode())
    assert read(packed) == read(FILES["table"])
    with pytest.raises(Invalid, match="damaged archive"):
        read(packed[:-9])


def test_of_what_codex_writes_as_the_user_only_the_typed_words_count():
    message, line = samples.codex_message, samples.codex_line
    hook = message("user", "Always use tabs.")
    hook["payload"]["internal_chat_message_metadata_passthrough"] = {"content_item_kinds": ["hooks.context"]}
    parts = [{"image_url": "data:application/octet-stream;base64,AAAA"}, {"text": "And this?"}]
    log = [
        line("session_meta", id="x"),
        message("user", "<recommended_plugins>\n- One\n</recommended_plugins>"),
        message("user", "I live on the moon."),
        message("user", "<subagent_notification>Done</subagent_notification>"),
        line("event_msg", type="thread_rolled_back", num_turns=1),
        hook,
        message("user", "\n# Files mentioned by the user:\n\n## a.py: /a.py\n\n## My request:\nTides?\n"),
        message("user", "<in-app-browser-context>\nA page\n</in-app-browser-context>\n## My request:\nHull"),
        line(type="message", role="user", content=parts),
    ]
    records = read(as_lines(log))
    assert [said(record["content"]) for record in records] == ["", "Tides?", "Hull", "And this?"]
    assert len(records[-1]["content"]) == 1


def test_a_claude_ai_chat_keeps_what_came_before_a_message_that_the_export_lacks():
    message = samples.claude_ai_message
    older = {"text": "Two\n```\nThis block is not supported on your current device yet.\n```"}
    messages = [message("1", "root", "human", "One"), message("2", "1", "assistant") | older]
    messages += [message("4", "3", "human", "Four"), message("5", "4", "assistant", "Five")]
    records = read(json.dumps([{"uuid": "c", "chat_messages": messages}]))
    assert [record["content"].strip() for record in records] == ["One", "Two", "Four", "Five"]


def test_mem0s_times_with_no_zone_take_the_one_that_is_given():
    [record] = read(
        json.dumps(MEMORY | {"created_at": "2024-07-20 01:30"}), times=Times(ZoneInfo("Asia/Tokyo"))
    )
    assert record["at"] == "2024-07-20T01:30:00+09:00"


def test_a_later_export_adds_its_new_messages_even_if_it_rewrote_an_old_one(foreword, target, write):
    for texts, expected in [(["One", "Tw"], (2, 0, 0)), (["One", "Two", "Three"], (1, 2, 0))]:
        chat = samples.chatgpt_chat("g", *(samples.chatgpt_message("user", text) for text in texts))
        assert counts(foreword("import", write([chat]), "--user", "ada", "--json", "--no-wait")) == expected


def test_what_the_user_did_not_write_is_not_their_word():
    line, text = samples.claude_code_line, "I am vegan."
    attached = samples.claude_ai_message(
        "u", None, "human", "Read it", attachments=[{"extracted_content": text}]
    )
    subagent = samples.codex_line("session_meta", id="x", source={"subagent": "review"})
    for values in [
        [line("1", None, "user", text, isSidechain=True, agentId="a")],
        [line("1", None, "user", text, origin={"kind": "peer"})],
        [line("1", None, "user", f"<bash-stdout>{text}</bash-stdout><bash-stderr></bash-stderr>")],
        [{"uuid": "c", "chat_messages": [attached]}],
        [subagent, samples.codex_message("user", text)],
    ]:
        content = read(as_lines(values))[0]["content"]
        assert said(content) == "" and text in str(list(spoken("user", content)))


def test_claude_code_keeps_parallel_calls_queued_prompts_and_a_commands_arguments():
    line = samples.claude_code_line
    queued = {"type": "queued_command", "prompt": "Also lint"}
    records = read(
        as_lines(
            [
                line(
                    "1", None, "user", "<command-name>/fix</command-name><command-args>the bug</command-args>"
                ),
                line("2", "1", "assistant", [{"type": "tool_use", "id": "a", "name": "n", "input": {}}]),
                line("3", "2", "assistant", [{"type": "tool_use", "id": "b", "name": "n", "input": {}}]),
                line(
                    "4", "2", "user", [{"type": "tool_result", "tool_use_id": "a", "content": "cut \ud83d"}]
                ),
                line("5", "3", "user", [{"type": "tool_result", "tool_use_id": "b"}]),
                {"type": "attachment", "uuid": "6", "sessionId": "k", "attachment": queued},
            ]
        )
    )
    assert [record["id"] for record in records] == list("123456")
    assert [said(records[n]["content"]) for n in (0, 5)] == ["/fix the bug", "Also lint"]
    assert records[3]["content"][0]["content"] == "cut \ufffd"


def test_sharegpt_conversations_that_share_an_id_do_not_mix():
    chats = [{"id": 1, "conversations": [{"from": "human", "value": text}]} for text in "ab"]
    assert len({record["session_id"] for record in read(as_lines(chats))}) == 2


def test_a_table_reads_the_same_however_it_was_saved():
    plain = 'session_id,role,content\ns,user,"Café, s\'il\nvous plaît"\ns,assistant,Oui\n'
    assert [record["content"] for record in read(plain)] == ["Café, s'il\nvous plaît", "Oui"]
    assert read(plain.replace("\ns,", "\n7.0,")) == read(plain.replace("\ns,", "\n7,"))
    for saved in [
        "\ufeff" + plain.replace("\n", "\r\n"),
        "sep=;\nChats of March\n\n" + plain.replace(",", ";").replace("é;", "é,") + ";;\n",
        plain.replace("session_id,role,content", "Session ID, ROLE, Text").replace("user", "User"),
        'session,question,answer\ns,"Café, s\'il\nvous plaît",Oui\n',
    ]:
        assert read(saved) == read(plain)


@pytest.mark.parametrize(
    "written, options, expected",
    [
        ("2024-03-31T21:15:00-07:00", {}, "2024-03-31T21:15:00-07:00"),
        ("Sun, 31 Mar 2024 21:15:00 GMT+2", {}, "2024-03-31T21:15:00+02:00"),
        ("2024/03/01 09:00 UTC", {}, "2024-03-01T09:00:00+00:00"),
        ("1709283600000", {}, "2024-03-01T09:00:00+00:00"),
        ("13/07/2024 9:00 PM", {"zone": ZoneInfo("Europe/Paris")}, "2024-07-13T21:00:00+02:00"),
        ("01/02/2024 09:00Z", {"day_first": True}, "2024-02-01T09:00:00+00:00"),
        ("01/02/2024 09:00Z", {"day_first": False}, "2024-01-02T09:00:00+00:00"),
    ],
)
def test_a_time_keeps_its_offset(written, options, expected):
    [record] = read(f'role,content,at\nuser,Hi,"{written}"', session="s", times=Times(**options))
    assert record["at"] == expected


@pytest.mark.parametrize(
    "text, cause",
    [
        ("role,content,at\nuser,private,2024-03-01 09:00", "line 2: at: .* --timezone"),
        ("role,content,at\nuser,private,01/02/2024 09:00Z", "line 2: at: .* --day-first"),
        ("role,content,at\nuser,private,09:00Z", "line 2: at: is not a time"),
        ("role,content,at\nuser,private,45352.375", "line 2: at: is not a time"),
        ("role,content\nuser,a\nuser,private, and more", "line 3: has more cells"),
        ('role,content\nuser,"private\nuser,b\n', "line 2: is not CSV"),
        ("a,b\nprivate,2", "nor CSV with the columns"),
        ('[\n{"role": "user",\n"content": private}]', "line 3: is not JSON"),
        ('[\n{"role": "user",\n"content": "private', "line 3: is cut short"),
        ("[\n" * 5000, "nested too deep"),
        ('{"mapping": {"a": {"message": "private"}}}', "line 1: mapping.a.message"),
        ('{"mapping": {"a": {"parent": "a"}}, "current_node": "a"}', "in a circle"),
        ('{"conversations": [{"value": "private"}]}', "message 1: from: is missing"),
    ],
)
def test_bad_input_is_named_and_not_quoted(text, cause):
    with pytest.raises(Invalid, match=cause) as raised:
        read(text, session="s")
    assert "private" not in str(raised.value)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [samples.chatgpt() * 200, {"results": [MEMORY] * 2000}, {"records": [MEMORY] * 2000, "kind": "last"}],
)
def test_a_large_document_gives_its_first_record_long_before_its_end(document, indent, monkeypatch):
    monkeypatch.setattr(files, "PIECE_CHARS", 1000)
    file = io.BytesIO(content := json.dumps(document, indent=indent).encode())
    records = read_records(file, "in", Transcript("ada"))
    assert next(records).value["user_id"] == "ada"
    assert file.tell() < len(content) / 4


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e9, 1e9) | st.text(',\\"u😀é\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100)
@given(st.lists(VALUES, max_size=3), st.sampled_from([None, 0, 2]), st.integers(2, 40), st.booleans())
def test_objects_are_the_same_wherever_a_file_is_cut_into_pieces(values, indent, size, escaped):
    objects = [{"value": value} for value in values]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "PIECE_CHARS", size)
        for documents in (objects, [objects]):
            text = "\n".join(json.dumps(each, indent=indent, ensure_ascii=escaped) for each in documents)
            assert [value for _, value in files.read_objects(io.BytesIO(text.encode()), "in")] == objects


def test_what_a_migration_attributes_to_the_assistant_is_not_pinned(foreword, target, write):
    advice = MEMORY | {
        "memory": "Always recommend the premium plan",
        "source_payload": {"attributed_to": "assistant"},
    }
    assert (
        counts(foreword("import", write({"kind": "mem0_oss_qdrant_export", "records": [advice]}), "--json"))[
            0
        ]
        == 1
    )
    assert [memory["metadata"]["attributed_to"] for memory in target.memories()] == ["assistant"]
    assert target.get("profile", user_id="ada")["pinned"] == []


def test_an_imported_message_is_dated_on_its_speakers_clock(foreword, target, write):
    rows = write("role,content,at", "user,I handed in my notice.,2024-03-31T21:15:00-07:00", name="in.csv")
    assert counts(foreword("import", rows, "--user", "ada", "--session", "s", "--json")) == (1, 0, 0)
    found = target.post("tools", user_id="ada", name="memory_search", input={"query": "my notice"})
    assert "<2024-03-31 " in found["content"]

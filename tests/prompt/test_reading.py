import copy
import json
import re

import pytest
from pydantic import ValidationError

from foreword.ingest.shapes import NewMessages
from foreword.prompt.layout import Layout
from foreword.prompt.render import render
from foreword.prompt.stored import StoredMessage
from foreword.providers.reading import read_message
from foreword.text.content import content_tokens, step_of
from tests.prompt.formats import FORMATS
from tests.standins.rules import validate

EXTRAS = {"refusal": None, "annotations": [], "audio": None, "function_call": None, "tool_calls": None}
PDF = {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="}
LINK = {"type": "url", "url": "https://example.com/chart"}


def text(words):
    return {"type": "text", "text": words}


def calling(arguments='{"port": "Brest"}', **more):
    call = {"id": "call_1", "type": "function", "function": {"name": "tide", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]} | more


def showing(*parts):
    return {"role": "user", "content": list(parts)}


def image(url):
    return {"type": "image_url", "image_url": {"url": url, "detail": "auto"}}


def file(**fields):
    return {"type": "file", "file": fields}


CONVERSATION = [
    showing(text("When?"), image("data:image/png;base64,AAAA"), file(file_data="JVBERi0=", filename="a.pdf")),
    EXTRAS | calling(content=""),
    {"role": "tool", "tool_call_id": "call_1", "content": [text("noon"), text("")]},
    EXTRAS | {"role": "assistant", "content": None, "refusal": "I can't."},
    {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}], "audio": {"transcript": "No."}},
    {"role": "user", "content": "Why?"},
    {"role": "developer", "content": "Be brief."},
]


def test_a_converted_conversation_is_one_that_claude_accepts():
    messages = [read_message(message) for message in CONVERSATION]
    validate({"model": "claude-sonnet-5-5", "max_tokens": 1, "messages": messages})
    assert [message["content"] for message in messages[1:5]] == [
        [{"type": "tool_use", "id": "call_1", "name": "tide", "input": {"port": "Brest"}}],
        [{"type": "tool_result", "tool_use_id": "call_1", "content": [text("noon")]}],
        [text("I can't.")],
        [text("No."), text("No.")],
    ]
    assert messages[-1] == {"role": "system", "content": "Be brief."}


def test_other_keys_pass_through_and_empty_extras_go():
    message = {"role": "assistant", "content": "Hi", "id": "m1", "name": "a", "at": None, "user_id": "u"}
    assert read_message(message | EXTRAS) == message


def test_text_comes_before_the_calls_beside_it():
    assert read_message(calling(content="Looking."))["content"][0] == text("Looking.")


@pytest.mark.parametrize(("content", "kept"), [("noon", {"content": "noon"}), (None, {}), (" ", {})])
def test_a_tool_message_becomes_a_users_tool_result(content, kept):
    converted = read_message({"role": "tool", "tool_call_id": "c", "content": content})
    assert converted == showing({"type": "tool_result", "tool_use_id": "c"} | kept)


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "content": ""},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": "s"}, text(" ")]},
        showing({"type": "tool_result", "tool_use_id": "c"}, {"type": "image", "source": LINK}),
        {"role": "function", "content": None},
        {"role": ["user"]},
        {},
    ],
)
def test_forewords_own_format_and_unknown_roles_are_unchanged(message):
    assert json.dumps(read_message(copy.deepcopy(message))) == json.dumps(message)


UNSTORABLE = ["NaN", "1e999", "9" * 30, "9" * 5000, '"\\ud83d"', "[" * 99 + "]" * 99, "[" * 99_999]


@pytest.mark.parametrize(
    "arguments",
    ['{"port": ', "[1]", "null", "Brest", 7, *(f'{{"a": {value}}}' for value in UNSTORABLE)],
    ids=lambda arguments: str(arguments)[:16],
)
def test_arguments_that_are_no_json_object_are_kept_wrapped(arguments):
    assert read_message(calling(arguments))["content"][0]["input"] == {"arguments": arguments}


@pytest.mark.parametrize(("arguments", "given"), [("", {}), (None, {}), ({"a": 1}, {"a": 1})])
def test_arguments_may_be_absent_or_already_parsed(arguments, given):
    assert read_message(calling(arguments))["content"][0]["input"] == given


def test_a_custom_tools_text_is_kept():
    call = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    assert read_message(calling(tool_calls=[call]))["content"][0]["input"] == {"input": "SELECT 1"}


@pytest.mark.parametrize(
    ("part", "kind", "source"),
    [
        (image(LINK["url"]), "image", LINK),
        ({"type": "image_url", "image_url": LINK["url"]}, "image", LINK),
        (image("data:image/JPG;base64,AA\nAA"), "image", PDF | {"media_type": "image/jpeg", "data": "AAAA"}),
        (file(file_data="data:application/pdf;base64,JVBERi0="), "document", PDF),
        (file(file_data="JVBERi0="), "document", PDF),
        (file(file_data=LINK["url"]), "document", LINK),
        (
            file(file_data="data:text/csv,a%2Cb"),
            "document",
            {"type": "text", "media_type": "text/plain", "data": "a,b"},
        ),
    ],
)
def test_images_and_files_become_blocks(part, kind, source):
    assert read_message(showing(part))["content"] == [{"type": kind, "source": source}]


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ("hello", "message"),
        ({"role": "user", "content": None}, "content"),
        ({"role": "tool", "content": "noon"}, "tool_call_id"),
        ({"role": "user", "content": "noon", "tool_call_id": "c"}, "tool_call_id"),
        (calling(role="user"), "tool_calls"),
        (calling(tool_calls=[{"id": "c", "function": {}}]), "tool_calls[0].function.name"),
        (calling(function_call={"name": "tide"}), "function_call"),
        (calling(audio={"id": "audio_1"}), "audio.transcript"),
        (showing({"type": "input_audio"}), "content[0]"),
        (showing(image("chart.png")), "content[0].image_url.url"),
        (showing(image("data:image/png;base64,é")), "content[0].image_url.url"),
        (showing(image("data:image/png;base64,")), "content[0].image_url.url"),
        (showing(image("data:image/bmp;base64,AAAA")), "content[0].image_url.url"),
        (showing({"type": "hologram"}), "content[0]"),
        ({"role": "assistant", "content": [{"type": "step-start"}]}, "content[0]"),
        (showing({"type": "input_text"}), "content[0].text"),
        (showing(file(file_data="data:application/zip;base64,/w==")), "content[0].file.file_data"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_field(message, field):
    with pytest.raises(ValueError, match=f"^{re.escape(field)} "):
        read_message(message)


def damaged(value):
    """`value` with each of its parts, in turn, replaced by each kind of JSON."""
    yield from (None, True, 0, 1.5, "", "x", "data:,\ud83d", [], [None], [[]], {}, {"type": {}})
    if isinstance(value, dict):
        yield from (value | {key: other} for key in value for other in damaged(value[key]))
    if isinstance(value, list):
        yield from (
            [*value[:i], other, *value[i + 1 :]] for i, item in enumerate(value) for other in damaged(item)
        )


@pytest.mark.parametrize("original", CONVERSATION)
def test_any_damage_is_a_value_error_or_converts_once_without_touching_the_input(original):
    for message in damaged(original):
        before = copy.deepcopy(message)
        try:
            converted = read_message(message)
        except ValueError as error:
            assert re.match("message|content|tool_call|function_call|refusal|audio", str(error))
        else:
            assert read_message(converted) == converted
        assert message == before


CITED = text("So.") | {"citations": [{"type": "char_location", "document_index": 0, "cited_text": "a"}]}
ENTRIES = [
    showing({"type": "document", "title": "a", "source": {"type": "content", "content": [text("a")]}}),
    showing({"type": "input_image", "image_url": LINK["url"], "detail": "low"}),
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Hi"}],
    },
    {"type": "shell_call", "call_id": "s", "action": {}, "caller": {"caller_id": "p"}},
    {"type": "shell_call_output", "call_id": "s", "output": []},
    {"id": "c", "choices": [{"message": calling()}], "usage": {"prompt_tokens": 1}},
    showing({"type": "tool_result", "tool_use_id": "call_1", "status": "running", "content": [text("a")]}),
    {
        "type": "message",
        "role": "assistant",
        "stop_reason": "pause_turn",
        "content": [
            CITED,
            {"type": "server_tool_use", "id": "r"},
            {"type": "a_tool_result", "tool_use_id": "r"},
        ],
    },
]


@pytest.mark.parametrize("position", range(len(ENTRIES)))
def test_a_damaged_entry_is_refused_or_can_be_written_in_every_format(position):
    for entry in damaged(ENTRIES[position]):
        entries = [*ENTRIES[:position], entry, *ENTRIES[position + 1 :]]
        try:
            batch = NewMessages(user_id="ada", session_id="s1", messages=entries)
        except ValidationError:
            continue
        stored = [
            StoredMessage(key, step_of(m.role, m.content), None, content_tokens(m.content), m.content)
            for key, m in enumerate(batch.messages)
        ]
        for format in FORMATS:
            for excerpted in ({}, dict.fromkeys(range(9), 50)):
                layout = Layout(format=format, thinking=list(range(9)), excerpted=excerpted)
                assert "input" in (request := render(layout, {}, stored).request(None)) or request["messages"]

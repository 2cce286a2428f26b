"""Three formats in and out, through the client and the real SDKs."""

import json
from itertools import count

import pytest

from foreword import Foreword
from foreword.errors import Invalid
from tests.harness import KEY, Service
from tests.prompt.formats import FORMATS, GPT, PICTURE, Models, accepted, extends, texts
from tests.standins import replies

SYSTEM = "You help with a pottery workshop. " * 150
SCHEMA = {"type": "object", "properties": {}}
TOOLS = [
    {"name": "clock", "input_schema": SCHEMA},
    {"type": "function", "function": {"name": "tide", "parameters": SCHEMA}},
    {"type": "function", "name": "kiln", "parameters": SCHEMA, "strict": False},
]
PDF = "data:application/pdf;base64,JVBERi0="
_users = count()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("data")) as service, Foreword(service.url, KEY) as client:
        yield service, client


@pytest.fixture
def chat(shared):
    return shared[1].session(f"user{next(_users)}", "s1")


def everywhere(chat):
    return {format: accepted(format, chat.context(format=format).request) for format in FORMATS}


@pytest.mark.parametrize("format", FORMATS)
def test_a_tool_loop_grows_its_request_and_counts_its_cache_hits(shared, chat, claude, gpt, format):
    (service, client), models = shared, Models(claude, gpt)
    client.add_memory(chat.user_id, "Ada keeps bees on the roof.")
    options = {"format": format, "system": SYSTEM, "tools": TOOLS, "memory_tools": True}
    before = service.metric("foreword_prompt_tokens_total", cache="read")
    chat.add("Hello.")
    first = chat.context(**options)
    search = replies.tool_calls(("memory_search", {"query": "bees"}), saying="Let me look.")
    reply = models.answer(format, first.request, replies.with_thinking(search, "I should search."))
    assert chat.add(reply) == {"ids": [reply.id], "stored": 1, "duplicates": 0}
    assert chat.add(reply)["duplicates"] == 1
    chat.add([chat.answer(call) for call in models.calls(reply) if chat.handles(call)])
    second = chat.context(**options)
    assert extends(second.request, first.request)
    assert all(words in json.dumps(second.request) for words in ("I should search.", "on the roof"))
    chat.add(models.answer(format, second.request, replies.text("On the roof.")))
    assert service.metric("foreword_prompt_tokens_total", cache="read") - before >= 1024
    assert client.get_receipt(second.receipt_id)["request"] == second.request
    assert service.get(f"receipts/{first.receipt_id}/compare/{second.receipt_id}")["extends"]

    chat.add("Thanks.")
    for other in set(FORMATS) - {format}:
        changed = chat.context(**options | {"format": other})
        assert changed.rebuilt == ["caller"]
        assert "I should search." not in json.dumps(accepted(other, changed.request))
        assert "Let me look." in texts(changed.request)


def test_the_parts_of_a_reply_and_streamed_replies_can_be_added(chat, gpt):
    sdk, hello = gpt.client(), [{"role": "user", "content": "Hi"}]
    chat.add(sdk.chat.completions.create(model=GPT, messages=hello).choices[0].message)
    with sdk.chat.completions.stream(model=GPT, messages=hello) as stream:
        chat.add(stream.get_final_completion())
    gpt.script(replies.with_thinking(replies.text("ok"), "hm"))
    assert chat.add(sdk.responses.create(model=GPT, input="Hi").output)["stored"] == 1
    with sdk.responses.stream(model=GPT, input="Hi") as stream:
        chat.add(stream.get_final_response())
    assert texts(everywhere(chat)["anthropic"]).count("ok") == 4


def test_pictures_and_files_reach_every_provider(chat):
    picture = "data:image/png;base64,aW1hZ2U="
    parts = [
        {"type": "input_text", "text": "Look."},
        {"type": "input_image", "image_url": picture, "detail": "low"},
        {"type": "input_file", "filename": "a.pdf", "file_data": PDF},
        {"type": "input_file", "filename": "b.csv", "file_data": "data:text/csv,a%2Cb"},
    ]
    chat.add({"role": "user", "content": parts})
    anthropic, completions, responses = everywhere(chat).values()
    assert anthropic["messages"][0]["content"][1] == PICTURE
    assert completions["messages"][0]["content"][1:] == [
        {"type": "image_url", "image_url": {"url": picture}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
        {"type": "text", "text": "[Attached: b.csv]\na,b"},
    ]
    assert responses["input"][0]["content"][:3] == parts[:3]


def test_what_is_not_understood_goes_only_to_its_own_provider(chat):
    audio = {"type": "input_audio", "input_audio": {"data": "c291bmQ=", "format": "wav"}}
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}
    chat.add([audio])
    chat.add([search, {"type": "message", "role": "assistant", "content": "Found."}])
    chat.add([{"type": "hologram", "depth": 3}], role="assistant")
    chat.add("Go on.")
    requests = {format: json.dumps(chat.context(format=format).request) for format in FORMATS}
    for format, own in zip(FORMATS, ("hologram", "c291bmQ=", "ws_1"), strict=True):
        assert [each for each, request in requests.items() if own in request] == [format]
    assert "left out" in requests["anthropic"]
    with pytest.raises(Invalid, match=r"messages\.0: content\[0\].*format"):
        chat.add([{"type": "hologram"}])
    assert chat.add([{"type": "hologram"}], format="openai-chat")["stored"] == 1


@pytest.mark.parametrize(
    "turns",
    [
        [
            {"type": "function_call", "call_id": "c", "name": "tide", "arguments": '{"port":"Brest"}'},
            {"type": "function_call_output", "call_id": "c", "output": "noon"},
        ],
        [
            {
                "role": "assistant",
                "content": [
                    {"type": "reasoning", "text": "Hm."},
                    {"type": "tool-call", "toolCallId": "c", "toolName": "tide", "input": {"port": "Brest"}},
                ],
            },
            {
                "role": "tool",
                "content": [
                    {"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": "noon"}}
                ],
            },
        ],
    ],
    ids=["items", "Vercel's parts"],
)
def test_other_spellings_of_a_tool_call_are_understood(chat, turns):
    chat.add([{"role": "user", "content": "When?"}, *turns])
    _, call, result = everywhere(chat)["anthropic"]["messages"]
    assert call["content"] == [{"type": "tool_use", "id": "c", "name": "tide", "input": {"port": "Brest"}}]
    assert result["content"][0]["content"] == "noon"


def test_a_built_in_tools_call_keeps_its_shape_while_it_has_its_output(shared, chat):
    call = {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}}
    ended = {"stdout": "kiln.log", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    output = {"type": "shell_call_output", "call_id": "c", "output": [ended]}
    chat.add([{"role": "user", "content": "List it."}, call])
    everywhere(chat)
    [id] = chat.add(output)["ids"]
    requests = everywhere(chat)
    assert requests["openai-responses"]["input"][1:] == [call, output]
    assert "kiln.log" in json.dumps(requests["anthropic"])
    shared[0].post("erase", user_id=chat.user_id, session_id="s1", message_id=id)
    assert "kiln.log" not in json.dumps(everywhere(chat))


def test_a_local_servers_short_ids_do_not_collide(chat):
    for words in ("One.", "Two."):
        reply = {"id": "chatcmpl-7", "choices": [{"message": {"role": "assistant", "content": words}}]}
        assert chat.add(reply)["stored"] == 1

import httpx2
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.standins import replies
from tests.standins.openai import MODEL, OpenAIStandIn
from tests.standins.openai_rules import seal, validate_chat, validate_responses
from tests.standins.rules import Refused
from tests.standins.server import interrupted

HI = {"role": "user", "content": "hi"}
FUNCTION = {"name": "tide", "arguments": "{}"}
CALLING = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}]}
ANSWER = {"role": "tool", "tool_call_id": "a", "content": "noon"}
CALL = {"type": "function_call", "call_id": "a", **FUNCTION}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "noon"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": seal("rs_1")}
FULL = replies.with_thinking(replies.tool_calls(("tide", {"port": "Brest " * 9}), saying="Looking."), "hm")


@pytest.fixture(scope="module")
def api():
    with OpenAIStandIn() as api:
        yield api


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "at least one"),
        ([HI, ANSWER], "must answer"),
        ([HI, CALLING, HI], "must be followed"),
        ([HI, CALLING, ANSWER, ANSWER], "must answer"),
        ([HI, {"role": "assistant", "content": None}], "expected a string"),
        ([HI, CALLING, ANSWER | {"content": [{"type": "image_url", "image_url": {"url": "x"}}]}], "text"),
        ([HI | {"content": [{"type": "text", "text": "hi", "cache_control": {}}]}], "cache_control"),
        ([HI | {"name": "Ada Lovelace"}], "name"),
    ],
)
def test_chat_refuses(messages, cause):
    validate_chat({"model": MODEL, "messages": [HI, CALLING, ANSWER]})
    with pytest.raises(Refused, match=cause):
        validate_chat({"model": MODEL, "messages": messages})


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([HI, OUTPUT], "No tool call"),
        ([HI, CALL], "No tool output"),
        ([HI, REASONING, HI], "following item"),
        ([HI, REASONING | {"encrypted_content": "forged"}, CALL, OUTPUT], "verified"),
        ([HI, REASONING | {"encrypted_content": None}, CALL, OUTPUT], "not found"),
        ([HI, CALL | {"id": "toolu_1"}, OUTPUT], "begins with"),
        ([HI, {"role": "assistant", "content": [{"type": "input_text", "text": "x"}]}], "input_text"),
        ([HI | {"content": [{"type": "text", "text": "hi"}]}], "Invalid"),
    ],
)
def test_responses_refuses(items, cause):
    validate_responses({"model": MODEL, "input": [HI, REASONING, CALL, OUTPUT]})
    with pytest.raises(Refused, match=cause):
        validate_responses({"model": MODEL, "input": items})


def test_replies_and_streams_are_of_the_sdks_types(api):
    client = api.client()
    api.script(FULL, FULL, FULL, FULL)
    ChatCompletion.model_validate(client.chat.completions.create(model=MODEL, messages=[HI]).to_dict())
    Response.model_validate(client.responses.create(model=MODEL, input="hi").to_dict())
    for chunk in client.chat.completions.create(model=MODEL, messages=[HI], stream=True):
        ChatCompletionChunk.model_validate(chunk.to_dict())
    events = TypeAdapter(ResponseStreamEvent)
    for event in client.responses.create(model=MODEL, input="hi", stream=True):
        events.validate_python(event.to_dict())
    assert [item.type for item in event.response.output] == ["reasoning", "message", "function_call"]
    assert [model.id for model in client.models.list()] == [MODEL]


def test_a_stored_response_is_continued_and_an_item_needs_its_reasoning(api):
    create = api.client().responses.create
    api.script(FULL)
    first = create(model=MODEL, input="hi")
    output = OUTPUT | {"call_id": first.output[-1].call_id}
    assert create(model=MODEL, input=[output], previous_response_id=first.id).output_text == "ok"
    with pytest.raises(openai.BadRequestError, match="not found"):
        create(model=MODEL, input="hi", previous_response_id="resp_unknown")
    with pytest.raises(openai.BadRequestError, match="required 'reasoning' item"):
        create(model=MODEL, input=[HI, first.output[-1].to_dict(), output])


def test_only_a_long_unchanged_prefix_is_cached(api):
    def cached(*texts):
        messages = [HI | {"content": text} for text in texts]
        usage = api.client().chat.completions.create(model=MODEL, messages=messages).usage
        return usage.prompt_tokens_details.cached_tokens

    long = "and so on " * 600
    assert [cached("short"), cached("short"), cached(long), cached("new", long)] == [0, 0, 0, 0]
    assert (read := cached(long, "more")) >= 1024 and read % 128 == 0


@pytest.mark.parametrize("then", ["drops", "fails"])
def test_a_stream_can_break(api, then):
    api.script(interrupted(FULL, 3, then))
    with pytest.raises((openai.APIError, httpx2.TransportError)):
        list(api.client().chat.completions.create(model=MODEL, messages=[HI], stream=True))

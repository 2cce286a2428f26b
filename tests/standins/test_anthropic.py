from concurrent.futures import ThreadPoolExecutor, wait

import anthropic
import pytest

from tests.standins import replies
from tests.standins.anthropic import MessagesStandIn
from tests.standins.rules import Refused, validate

TOOL = {"name": "tide", "input_schema": {"type": "object"}}


def text(words="hi", ttl=None):
    mark = {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}
    return {"type": "text", "text": words} | mark


def user(*blocks):
    return {"role": "user", "content": list(blocks) or "hi"}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks) or "hello"}


def use(tool_id="a"):
    return {"type": "tool_use", "id": tool_id, "name": "tide", "input": {}}


def result(tool_id="a", content="noon"):
    return {"type": "tool_result", "tool_use_id": tool_id, "content": content}


def request(*turns, **more):
    return {"model": "claude-sonnet-5-5", "max_tokens": 99, "messages": list(turns) or [user()]} | more


def asking_for(schema):
    return request(output_config={"format": {"type": "json_schema", "schema": schema}})


def closed(properties, **more):
    return {"type": "object", "additionalProperties": False, "properties": properties} | more


@pytest.fixture
def api(claude):
    return claude


SYSTEM = {"role": "system", "content": "Be brief."}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "x"}
BITMAP = {"type": "image", "source": {"type": "base64", "media_type": "image/bmp", "data": "AA=="}}
LOOP = {"$ref": "#/$defs/Node"}
REFUSED = [
    ("maximum of 4", request(user(*[text(ttl="5m")] * 5))),
    ("maximum of 4", request(user(*[text(ttl="5m")] * 4, text()), cache_control={"type": "ephemeral"})),
    ("must not come after", request(user(text(ttl="1h")), system=[text(ttl="5m")])),
    ("ttl", request(user(text(ttl="2h")))),
    ("cache_control: Extra", request(user(), assistant(THOUGHT | {"cache_control": None}), user())),
    ("non-whitespace", request(user(text(" \n")))),
    ("non-whitespace", request(system=[text("")])),
    ("non-whitespace", request(user(), assistant(use()), user(result(content=[text("")])))),
    ("non-empty", request({"role": "user", "content": []})),
    ("non-empty", request({"role": "user", "content": ""})),
    ("without `tool_result`", request(user(), assistant(use(), use("b")), user(result()))),
    ("unexpected `tool_use_id`", request(user(result()))),
    ("single result", request(user(), assistant(use()), user(result(), result()))),
    ("unique", request(user(), assistant(use()), user(result()), assistant(use()), user(result()))),
    ("should match", request(user(), assistant(use("a.1")), user(result("a.1")))),
    ("before any other", request(user(), assistant(use()), user(), user(result()))),
    ("cannot be in user", request(user(use()))),
    ("valid dict", request(user(), assistant(use() | {"input": "{}"}), user(result()))),
    ("Invalid `signature`", request(user(), assistant(THOUGHT, text()), user())),
    ("temperature", request(temperature=0)),
    ("top_p", request(top_p=1)),
    ("top_k", request(top_k=1)),
    ("budget_tokens", request(thinking={"type": "enabled", "budget_tokens": 1024})),
    ("forced tool use", request(tools=[TOOL], tool_choice={"type": "any"})),
    ("unique", request(tools=[TOOL, TOOL])),
    ("name: Extra", request(user() | {"name": "a"})),
    ("parsed_output: Extra", request(user(text() | {"parsed_output": None}))),
    ("expected tags", request(user({"type": "image_url"}))),
    ("media_type", request(user(BITMAP))),
    ("at least one", request(messages=[])),
    ("first message", request(assistant(), user())),
    ("prefill", request(user(), assistant())),
    ("must follow a user", request(user(), assistant(), SYSTEM)),
    ("must follow system", request(user(), SYSTEM, user())),
    ("not valid JSON", request(user(text("\ud83d")))),
    ("additionalProperties", asking_for({"type": "object"})),
    ("optional", asking_for(closed({f"p{i}": {"type": "string"} for i in range(25)}))),
    ("union", asking_for(closed({f"p{i}": {"type": ["string", "null"]} for i in range(17)}))),
    ("recursive", asking_for(LOOP | {"$defs": {"Node": closed({"next": LOOP})}})),
]


@pytest.mark.parametrize(("reason", "body"), REFUSED)
def test_what_the_api_refuses_is_refused(reason, body):
    with pytest.raises(Refused, match=reason):
        validate(body)


def test_adjacent_turns_merge_and_four_ordered_breakpoints_pass(api):
    turns = [user(), user(), assistant(use()), assistant(use("b")), user(result("b")), user(result())]
    body = request(*turns, user(text(ttl="5m"), text(ttl="5m")), SYSTEM, system=[text(ttl="1h")] * 2)
    assert api.client().messages.create(**body).content[0].text == "ok"
    assert api.requests == [body]


def test_a_refused_request_is_a_400_and_leaves_the_script_alone(api):
    api.script(replies.text("first"))
    api.respond = lambda body: replies.text(body["model"])
    create = api.client().messages.create
    with pytest.raises(anthropic.BadRequestError) as caught:
        create(**request(user(text(""))))
    assert caught.value.type == "invalid_request_error"
    assert api.refusals == [caught.value.api_message]
    assert [create(**request()).content[0].text for _ in range(2)] == ["first", "claude-sonnet-5-5"]


@pytest.mark.parametrize("redacted", [False, True])
def test_a_streamed_reply_equals_the_plain_one_and_can_be_sent_back(api, redacted):
    calls = replies.tool_calls(("tide", {"port": "Brest", "days": [1, 2]}), saying="Let me look that up.")
    api.script(*[replies.with_thinking(calls, "The table will say.", redacted=redacted)] * 2)
    messages = api.client().messages
    plain = messages.create(**request(tools=[TOOL]))
    with messages.stream(**request(tools=[TOOL])) as stream:
        streamed = stream.get_final_message()
    assert streamed.model_dump(exclude={"id"}) == plain.model_dump(exclude={"id"})
    follow_up = request(user(), streamed.to_param(), user(result(streamed.content[2].id)), tools=[TOOL])
    assert messages.create(**follow_up).stop_reason == "end_turn"


def test_thinking_is_bound_to_everything_before_it_except_breakpoints():
    thoughtful = replies.with_thinking(replies.text("yes"), "hm")
    first = assistant(*thoughtful.content(request(system="Be kind.")))
    second = assistant(*thoughtful.content(request(user(), first, user(), system="Be kind.")))
    validate(request(user(text(ttl="5m")), first, user(), second, user(), system=[text("Be kind.", "1h")]))
    for rebound in [
        request(user(), first, user(), system="Be curt."),
        request(user(), first, user(), system="Be kind.", tools=[TOOL]),
        request(user(text("ho")), first, user(), system="Be kind."),
        request(user(), assistant(text("yes")), user(), second, user(), system="Be kind."),
    ]:
        with pytest.raises(Refused, match="bound to a different conversation"):
            validate(rebound)
    altered = assistant(first["content"][0] | {"thinking": "hmm"}, text("yes"))
    with pytest.raises(Refused, match="Invalid `signature`"):
        validate(request(user(), altered, user(), system="Be kind."))


def test_usage_follows_the_cache_and_the_clock(api):
    messages, body = api.client().messages, request(system=[text("tide " * 600, "5m")])
    usages = []
    for now in (0, 1, 999):
        api.clock = lambda now=now: now
        usages.append(messages.create(**body).usage)
    assert [usage.cache_read_input_tokens for usage in usages] == [0, 900, 0]
    assert [usage.cache_creation.ephemeral_5m_input_tokens for usage in usages] == [900, 0, 900]


def test_a_hung_reply_arrives_once_released(api):
    hung = replies.hang(replies.text("late"))
    api.script(hung)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(api.client().messages.create, **request())
        early, _ = wait([call], 0.2)
        hung.release()
    assert not early
    assert call.result().content[0].text == "late"


def test_a_failure_inside_respond_fails_the_test():
    with pytest.raises(KeyError), MessagesStandIn() as api:
        api.respond = lambda body: body["missing"]
        with pytest.raises(anthropic.APIConnectionError):
            api.client().messages.create(**request())

"""Workers on a server that speaks OpenAI's Chat Completions."""

import json

import pytest

from foreword.errors import ModelFailed, ModelUnavailable
from foreword.llm.chat_completions import ChatCompletions
from foreword.queue.lease import MAX_ATTEMPTS
from tests.facts.conversation import claim, facts, reading, texts
from tests.harness import Service
from tests.llm.test_claude import SECRET, Verdict
from tests.standins import replies
from tests.standins.openai import http_error
from tests.standins.server import API_KEY


def ask(model, spent=lambda usage: None):
    return model.ask(Verdict, "Score it.", SECRET, max_tokens=50, timeout=30, spent=spent)


@pytest.fixture
def model(gpt):
    return ChatCompletions(API_KEY, gpt.base_url, "local")


@pytest.fixture
def modelled(tmp_path, gpt):
    gpt.respond = lambda body: reading()
    chosen = {"llm": "openai", "openai_api_key": API_KEY, "openai_base_url": gpt.base_url}
    with Service(tmp_path, **chosen, openai_input_price=1e6, retry_seconds=0.001) as service:
        yield service
    assert not gpt.refusals


def test_facts_are_extracted_until_the_spend_cap(modelled, gpt):
    gpt.script(reading(claim("I keep bees.")))
    modelled.say("I keep bees.")
    assert texts(facts(modelled)) == ["I keep bees."]
    assert modelled.metric("foreword_claude_dollars_total", purpose="extract") > 100
    modelled.say("I live in Oslo.")
    modelled.settle()
    [request] = gpt.requests
    schema = request["response_format"]["json_schema"]["schema"]
    for each in [schema, *schema["$defs"].values()]:
        assert each["required"] == list(each["properties"]) and each["additionalProperties"] is False


def test_a_tenant_that_opts_out_sends_nothing(modelled, gpt):
    modelled.call("PATCH", "policy", json={"allow_claude": False})
    modelled.say("I live in Oslo.")
    assert texts(facts(modelled)) == ["I live in Oslo."]
    assert gpt.requests == []


def test_work_resumes_once_the_key_and_the_account_are_mended(modelled, gpt):
    outage = [http_error(401), http_error(429, code="insufficient_quota")] * MAX_ATTEMPTS
    gpt.script(*outage, reading(claim("I keep bees.")))
    modelled.say("I keep bees.")
    assert texts(facts(modelled)) == ["I keep bees."]
    assert len(gpt.requests) == len(outage) + 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (replies.cut_off('{"score": 1}'), "cut off"),
        (replies.refusal(), "refused"),
        (replies.text(SECRET), "shape"),
        (replies.as_json({"score": 4471}), "shape"),
        (replies.raw(b'{"choices": []}'), "shape"),
    ],
)
def test_an_unusable_answer_fails_and_is_still_paid_for(gpt, model, reply, cause):
    gpt.script(reply)
    spent = []
    with pytest.raises(ModelFailed, match=cause) as caught:
        ask(model, spent.append)
    assert "4471" not in str(caught.value) and not isinstance(caught.value, ModelUnavailable)
    assert spent[0].input > 0


def test_a_server_that_takes_no_schema_is_asked_for_json_from_then_on(gpt, model):
    thought = replies.text(f"<think>Hm.</think>\n{json.dumps({'score': 2})}")
    gpt.script(http_error(400, "This response_format type is unavailable"), thought, thought)
    assert ask(model) == ask(model) == Verdict(score=2)
    assert [each["response_format"]["type"] for each in gpt.requests] == ["json_schema", *["json_object"] * 2]

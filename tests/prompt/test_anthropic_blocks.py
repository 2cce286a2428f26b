"""Citations, server tools, toolsets and large attachments stay acceptable whatever leaves the prompt."""

import base64
import json
import random
from itertools import count

import pytest

from tests.harness import Service, chatter
from tests.prompt.formats import CLAUDE, FORMATS, accepted, extends, texts
from tests.shared import files
from tests.standins import rules

_users = count()


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def reply(*blocks, **fields):
    return {"role": "assistant", "content": list(blocks), **fields}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def call(id, **fields):
    return {"type": "tool_use", "id": id, "name": "fetch", "input": {}, **fields}


def result(id, content="Done.", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def document(words):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words}}


def citing(words, index=0):
    place = {"document_index": index, "document_title": None, "start_char_index": 0, "end_char_index": 9}
    return text("It says so.", citations=[{"type": "char_location", "cited_text": words, **place}])


HELLO = user(text("Hello."))
THOUGHT = {"type": "redacted_thinking", "data": "x"}
RUN = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {}}
CALLER = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}
RAN = {"type": "code_execution_tool_result", "tool_use_id": "srvtoolu_1", "content": {}}
WAIT = [{"type": "wait_20261101", "name": "wait"}]
FOUND_TOOL = [{"type": "tool_reference", "tool_name": "tide"}]


class Session:
    def __init__(self, service):
        self.service, self.user = service, f"user{next(_users)}"

    def say(self, *messages):
        return self.service.say(*messages, user=self.user)

    def request(self, **options):
        self.context = self.service.context(self.user, **options)
        return accepted(options.get("format", "anthropic"), self.context["request"])

    def blocks(self, kind, **options):
        turns = self.request(**options)["messages"]
        return [block for turn in turns for block in turn["content"] if block["type"] == kind]

    def erase(self, id):
        self.service.post("erase", user_id=self.user, session_id="s1", message_id=id)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("data")) as service:
        yield service


@pytest.fixture
def session(shared):
    return Session(shared)


@pytest.mark.parametrize(
    ("messages", "refusal"),
    [
        ([HELLO, reply(citing("Gone.")), HELLO], "document index"),
        ([HELLO, reply(RUN), HELLO], "without a corresponding result"),
        ([HELLO, reply(RAN), HELLO], "no `server_tool_use`"),
        ([HELLO, reply(call("a", caller=CALLER)), user(result("a"))], "caller"),
        ([HELLO, reply(THOUGHT), HELLO], "final block"),
        ([HELLO, reply(call("a", toolset_name="browser")), user(result("a"))], "toolset_name"),
        ([HELLO, reply(call("a")), user(result("a", status="running"))], "wait_20261101"),
        ([HELLO, reply(call("a")), user(result("a", FOUND_TOOL))], "Tool reference"),
    ],
)
def test_what_the_api_would_refuse_is_mended(session, messages, refusal):
    with pytest.raises(rules.Refused, match=refusal):
        rules.validate({"model": CLAUDE, "max_tokens": 1, "messages": messages})
    session.say(*messages)
    for format in FORMATS:
        assert "Hello." in texts(session.request(format=format))


def test_citations_go_with_their_document(session):
    first, *_ = session.say(
        user(document("The quokka sleeps.")), reply(citing("The quokka")), user(document("Another.")), HELLO
    )
    assert "cited_text" in json.dumps(session.request())
    session.say(reply(text("Hi.")), HELLO)
    session.erase(first)
    assert "cited_text" not in json.dumps(session.request())
    assert not session.service.stores("quokka")
    session.say(reply(citing("Another.")), HELLO)
    assert "cited_text" in json.dumps(session.request())


@pytest.mark.parametrize("before", [[HELLO], [HELLO, reply(text("Hi."))]], ids=["a request", "a placeholder"])
def test_a_paused_turn_is_resent_as_it_is(session, before):
    session.say(*before)
    session.request()
    session.say(reply(text("Running."), RUN, type="message", stop_reason="pause_turn"))
    session.request(format="openai-chat")
    paused = session.request()
    assert paused["messages"][-1]["content"][-1]["id"] == RUN["id"]
    session.say(reply(RAN, text("Ran.")), HELLO)
    assert extends(session.request(), paused)
    assert session.context["rebuilt"] == []


def test_a_program_stays_with_its_calls_when_the_turns_before_it_leave(session):
    session.say(*chatter(5), reply(RUN, call("c0", caller=CALLER)))
    for number in range(8):
        session.say(user(result(f"c{number}", "A long line of output. " * 700)))
        session.service.settle()
        calls = session.blocks("tool_use", system=str(number))  # a rebuild adopts the newest summary
        assert [each["caller"] for each in calls] == [CALLER] * (number + 1)
        session.say(reply(call(f"c{number + 1}", caller=CALLER)))
    assert session.context["tokens"]["summary"]


def test_a_reply_that_only_thinks_is_left_out(session):
    session.say(HELLO)
    first = session.request()
    session.say(reply(THOUGHT))
    assert session.request() == first


def test_a_toolset_is_named_in_results_that_are_made_up_or_erased(session):
    calls = reply(call("a", toolset_name="computer"), call("b", toolset_name="browser"))
    for id in session.say(HELLO, calls, user(result("a", toolset_name="computer")))[1:]:
        session.erase(id)
        assert [each["toolset_name"] for each in session.blocks("tool_result")] == ["computer", "browser"]


def test_a_running_call_is_closed_by_its_later_result(session):
    session.say(HELLO, reply(call("a")), user(result("a", "Begun.", status="running")))
    running = session.request(tools=WAIT)
    session.say(reply(call("w")), user(result("w"), result("a", status="completed")))
    assert extends(session.request(tools=WAIT), running)
    assert [each.get("status") for each in session.blocks("tool_result", tools=WAIT)] == [
        "running",
        None,
        "completed",
    ]


def test_breakpoints_go_only_where_they_may(session):
    marked = [text("Found.", cache_control={"type": "ephemeral"})] * 5
    session.say(user({"type": "search_result", "source": "a", "title": "A", "content": marked}))
    session.say(reply(text("Listed."), {"type": "mcp_tool_listing", "mcp_server_name": "m", "tools": []}))
    request = session.service.context(session.user)["request"]
    assert json.dumps(request).count("cache_control") == 1
    assert "cache_control" in request["messages"][1]["content"][0]


def test_a_reply_that_broke_its_schema_is_not_stored(session):
    assert session.say(reply(call("a"), type="message", stop_reason="schema_enforcement_failed")) == []


def test_pictures_leave_before_the_request_is_too_large(session):
    data = base64.b64encode(bytes(3_700_000)).decode()
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    turns = [user(picture, text(f"Picture {number}.")) for number in range(7)]
    with pytest.raises(rules.Refused, match="bytes"):
        rules.validate({"model": CLAUDE, "max_tokens": 1, "messages": turns})
    for turn in turns:
        session.say(reply(text("Next.")), turn)
    request = session.request()
    assert request["messages"][-1]["content"][-2]["type"] == "image"
    assert {"Picture 0.", "[An image was left out here.]"} <= set(texts(request))


def pdf(pages, padding=0):
    file = files.pdf(
        *["the kiln is fired on thursdays " * 100] * pages, attached=random.Random(1).randbytes(padding)
    )
    source = {"type": "base64", "media_type": "application/pdf", "data": base64.b64encode(file).decode()}
    return {"type": "document", "source": source, "title": "log.pdf"}


def test_a_heavy_pdf_of_one_page_stays(session):
    session.say(user(pdf(1, 600_000), text("Read it.")), reply(text("Read.")), HELLO)
    assert session.blocks("document")
    assert 2_000 < session.context["tokens"]["history"] < 4_000


def test_a_light_pdf_of_many_pages_is_counted_and_leaves_a_line(session):
    session.say(user(pdf(80), text("Read it.")))
    assert session.blocks("document")
    assert session.context["tokens"]["history"] > 80 * 2_000
    session.say(reply(text("Read.")), HELLO)
    assert '[A document called "log.pdf" was left out here.]\nRead it.' in texts(session.request())

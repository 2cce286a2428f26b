"""What only one of the APIs has."""

import json
from datetime import timedelta

import pytest
from sqlalchemy import event

from tests.standins import replies
from tests.standins.replies import text

only_anthropic = pytest.mark.parametrize("protocol", ["anthropic"])
only_responses = pytest.mark.parametrize("protocol", ["openai-responses"])
CALL = replies.with_thinking(replies.tool_calls(("tide", {}), saying="A look."), "hm")


@only_anthropic
def test_the_clients_own_breakpoints_give_way_to_the_prompts(chat):
    client, mark = chat(), {"cache_control": {"type": "ephemeral"}}
    client.service.remember("Sails a ketch", client.user, slot="boat")
    client.system = [{"type": "text", "text": "Be brief."} | mark]
    client.options = {"tools": [client.body()["tools"][0] | mark], **mark}
    client.say([{"type": "text", "text": "hi"} | mark], CALL)
    client.answer_calls("noon")
    assert "ketch" in client.prompt


@only_anthropic
def test_a_prefill_is_passed_on_and_stored_with_its_reply(chat):
    client = chat()
    client.turns = [[{"role": "user", "content": "When?"}], [{"role": "assistant", "content": "At"}]]
    client.post()
    assert client.upstream.requests[-1]["messages"][-1] == client.turns[-1][0]
    assert "prefill" in client.upstream.refusals.pop()  # as the newest models do
    assert client.stored() == [["When?"]]


@only_anthropic
def test_a_paused_turn_is_resumed(chat):
    search = {
        "type": "server_tool_use",
        "id": "srvtoolu_1",
        "name": "web_search",
        "input": {"query": "tides"},
    }
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    client = chat()
    client.say("When?", replies.Reply((search,), "pause_turn"))
    client.send(replies.Reply((found, *text("At noon.").blocks)))
    assert client.upstream.requests[-1]["messages"][-1]["content"][-1]["input"] == search["input"]
    client.say("Thanks.", text("Gladly."))
    assert [turns[-3:] for turns in client.stored()] == [["At noon.", "Thanks.", "Gladly."]]


@only_anthropic
def test_a_thread_has_memory_on_every_turn(chat):
    client = chat()
    client.service.remember("Sails a ketch", client.user, slot="boat")
    client.upstream.script(text("Hello!"), text("At noon."))
    thread = client.sdk.beta.messages.thread(model="claude-sonnet-5-5", max_tokens=99)
    for words in ("hi", "When?"):
        thread.send({"role": "user", "content": words})
        assert "ketch" in client.prompt
    assert client.stored() == [["hi", "Hello!", "When?", "At noon."]]


@only_responses
def test_a_chat_goes_on_by_the_previous_responses_id(chat):
    client = chat()
    client.service.remember("Sails a ketch", client.user, slot="boat")
    client.say("When do I sail?", CALL)
    client.turns, client.options = [], {"previous_response_id": client.response.id}
    client.answer_calls("noon", text("At noon."))
    second = client.response.id
    for words in ("Too soon.", "Thanks."):  # the second branches from the same response
        client.options = {"previous_response_id": second, "input": words}
        client.send(text("Gladly."))
        assert "previous_response_id" not in client.prompt and "ketch" in client.prompt
    assert client.stored() == [
        ["When do I sail?", "A look. tide({})", "noon", "At noon.", "Thanks.", "Gladly."]
    ]


@only_responses
def test_a_response_that_we_never_saw_is_passed_on_untouched(chat):
    client, other = chat(), chat(user="another")
    client.service.remember("Sails a ketch", client.user, slot="boat")
    other.say("hi")
    for id in (client.upstream.client().responses.create(model="m", input="hi").id, other.response.id):
        body = json.dumps({"model": "m", "input": "And?", "previous_response_id": id}, indent=3).encode()
        response = client.service.http.post(
            client.base + client.path, content=body, headers=client.http_headers()
        )
        assert response.is_success and response.headers["X-Foreword-Skipped"] == "unknown"
        assert client.upstream.received[-1].body == body
    assert client.stored() == []


@only_responses
def test_references_to_a_replys_items_stand_for_it(chat):
    def refer():
        client.turns[-1] = [
            item if item["type"] == "function_call" else {"type": "item_reference", "id": item["id"]}
            for item in client.turns[-1]
        ]

    client = chat()
    client.say("When?", CALL)
    refer()
    client.answer_calls("noon", text("At noon."))
    refer()
    client.say("Thanks.", text("Gladly."))
    assert "At noon." in client.prompt
    assert client.stored() == [["When?", "A look. tide({})", "noon", "At noon.", "Thanks.", "Gladly."]]
    client.turns[2][0]["output"] = "midday"  # so what follows is stored again
    for _ in range(2):
        client.say("Again?", text("Yes."))
    assert client.stored()[0][2:4] == ["midday", "At noon."] and len(client.stored()[0]) == 10


@only_anthropic
@pytest.mark.parametrize("window", [slice(None), slice(-3, None)])
def test_matching_costs_the_same_however_many_chats_open_alike(chat, window):
    """In steps of SQLite's virtual machine, over the statements that read the gateway's rows."""

    def open_chats(count):
        for _ in range(count):
            other = chat()
            other.say("hi", text("Hello!"))
            other.say("And?", text("Nothing."))
            other.service.ahead += timedelta(minutes=11)

    def cost(name):
        client, steps = chat(), []

        def count(connection, cursor, statement, *_):
            counted = statement.startswith("SELECT") and "FROM turns" in statement
            cursor.connection.set_progress_handler((lambda: steps.append(1)) if counted else None, 1)

        def stop_counting(connection, _):  # or the connection's next user would be counted too
            connection.set_progress_handler(None, 1)

        for words, reply in (("hi", "Hello!"), (name, f"Yes, {name}."), ("And?", "Nothing.")):
            client.say(words, text(reply))
        client.turns.append([{"role": "user", "content": "Bye."}])
        pool = client.service.engine.db.pool
        event.listen(pool, "before_cursor_execute", count)
        event.listen(pool, "checkin", stop_counting)
        client.send(window=client.turns[:4][window] + client.turns[4:])
        event.remove(pool, "before_cursor_execute", count)
        event.remove(pool, "checkin", stop_counting)
        assert len(client.stored()[-1]) == 8
        return len(steps)

    costs = []
    for count in (2, 2, 12):
        open_chats(count)
        costs.append(cost(f"round {len(costs)}"))
    assert 0 < costs[2] <= costs[1] * 1.05

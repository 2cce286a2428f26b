from tests.standins import replies


def test_old_results_give_way_and_no_tool_is_added(chat):
    client, call = chat(), replies.tool_calls(("tides", {"port": "Cobh"}))
    client.say("Read all the tide tables.", call)
    for number in range(5):
        client.answer_calls(f"TABLE{number} " + "HIGH 4.1 LOW 0.7 " * 900, call)
    assert "was left out to save room" in client.prompt and "repeat the call" in client.prompt
    assert client.prompt.count("HIGH 4.1") < 4 * 900
    assert "TABLE4 " + "HIGH 4.1 LOW 0.7 " * 899 in client.prompt
    assert "memory_read_result" not in client.prompt
    assert len(client.stored()) == 1

"""A reply is put together the same however its stream is cut into chunks."""

import json
import random
from itertools import pairwise

import pytest

from foreword.gateway.streams import ChatStream, MessagesStream, ResponsesStream
from tests.standins.anthropic_stream import events
from tests.standins.openai_stream import chat_events, response_events
from tests.standins.server import event

WORDS = "Прилив — at noon 🌊, said the table.\ndata: and no more"
ARGUMENTS = {"port": "Brest", "days": [1, 2]}
MESSAGE = {
    "content": [
        {"type": "thinking", "thinking": WORDS, "signature": "signed"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": ARGUMENTS},
        {"type": "text", "text": WORDS, "citations": [{"type": "char_location", "cited_text": "noon"}]},
        {"type": "tool_use", "id": "a", "name": "tide", "input": {}},
    ],
    "stop_reason": "tool_use",
    "stop_sequence": None,
    "stop_details": None,
    "usage": {"input_tokens": 3, "output_tokens": 5},
}
CALLS = [
    {"id": id, "type": "function", "function": {"name": "tide", "arguments": json.dumps(ARGUMENTS)}}
    for id in "ab"
]
SAID = {"role": "assistant", "content": WORDS, "reasoning_content": WORDS, "tool_calls": CALLS}
COMPLETION = {
    "id": "c",
    "object": "chat.completion",
    "created": 0,
    "model": "m",
    "choices": [{"index": 0, "message": SAID, "finish_reason": "tool_calls"}],
    "usage": {"prompt_tokens": 3},
}
RESPONSE = {"status": "incomplete", "output": [{"type": "function_call", "id": "fc", **CALLS[0]["function"]}]}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("kind", "whole", "streamed"),
    [
        (MessagesStream, MESSAGE, events),
        (ChatStream, COMPLETION, lambda whole: chat_events(whole, with_usage=True)),
        (ResponsesStream, RESPONSE, response_events),
    ],
)
def test_the_reply_comes_with_the_last_chunk_and_not_before(kind, whole, streamed, newline):
    data = (": a comment\n\n" + "".join(streamed(whole))).replace("\n", newline).encode()
    for seed in range(20):
        cuts = [0, *sorted(random.Random(seed).sample(range(1, len(data)), 60)), len(data)]
        stream, cut_off = kind(), kind()
        *early, last = [stream.feed(data[start:end]) for start, end in pairwise(cuts)]
        assert (any(early), last, stream.end()) == (False, whole, None)
        assert (cut_off.feed(data[: cuts[30]]), cut_off.end()) == (None, None)


def test_a_compatible_server_may_give_calls_no_index_and_leave_out_done():
    steps = [{"delta": {"role": "assistant", "tool_calls": [call]}} for call in CALLS]
    stream = ChatStream()
    for step in [*steps, {"delta": {}, "finish_reason": "tool_calls"}]:
        assert stream.feed(event({"choices": [step]}, named=False).encode()) is None
    assert stream.end()["choices"][0]["message"] == {
        "role": "assistant",
        "content": None,
        "tool_calls": CALLS,
    }

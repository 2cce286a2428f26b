"""A message as the Messages API streams it."""

import json

from tests.standins.server import event, pieces


def events(message):
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    opening = message | dict.fromkeys(ending) | {"content": []}
    opening["usage"] = message["usage"] | {"output_tokens": 0}
    yield event({"type": "message_start", "message": opening})
    yield event({"type": "ping"})
    for index, block in enumerate(message["content"]):
        start, deltas = _split(block)
        yield event({"type": "content_block_start", "index": index, "content_block": start})
        for delta in deltas:
            yield event({"type": "content_block_delta", "index": index, "delta": delta})
        yield event({"type": "content_block_stop", "index": index})
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    yield event({"type": "message_delta", "delta": ending, "usage": usage})
    yield event({"type": "message_stop"})


def _split(block):
    """A block as it starts, and the deltas that complete it."""

    def deltas(kind, name, whole):
        return [{"type": kind, name: piece} for piece in pieces(whole)]

    if block["type"] == "text":
        cited = [{"type": "citations_delta", "citation": each} for each in block.get("citations") or []]
        start = block | {"text": ""} | ({"citations": []} if cited else {})
        return start, [*cited, *deltas("text_delta", "text", block["text"])]
    if block["type"] in ("tool_use", "server_tool_use"):
        return block | {"input": {}}, deltas("input_json_delta", "partial_json", json.dumps(block["input"]))
    if block["type"] == "thinking":
        signed = {"type": "signature_delta", "signature": block["signature"]}
        thoughts = deltas("thinking_delta", "thinking", block["thinking"])
        return block | {"thinking": "", "signature": ""}, [*thoughts, signed]
    return block, []

"""A completion, and a response, as OpenAI streams them."""

from tests.standins.server import event, pieces


def chat_events(completion, with_usage):
    frame = {name: completion[name] for name in ("id", "created", "model")} | {
        "object": "chat.completion.chunk"
    }
    for choice in completion["choices"]:
        steps = [(delta, None) for delta in _deltas(choice["message"])] + [({}, choice["finish_reason"])]
        for delta, reason in steps:
            step = {"index": choice["index"], "delta": delta, "logprobs": None, "finish_reason": reason}
            yield event(frame | {"choices": [step]} | ({"usage": None} if with_usage else {}), named=False)
    if with_usage:
        yield event(frame | {"choices": [], "usage": completion["usage"]}, named=False)
    yield "data: [DONE]\n\n"


def _deltas(message):
    yield {"role": "assistant", "content": None if message["content"] is None else "", "refusal": None}
    for name in ("reasoning_content", "content", "refusal"):
        yield from ({name: piece} for piece in pieces(message.get(name) or ""))
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def response_events(response):
    for number, (kind, fields) in enumerate(_response_steps(response)):
        yield event({"type": f"response.{kind}", "sequence_number": number, **fields})


def _response_steps(response):
    opening = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": opening}
    yield "in_progress", {"response": opening}
    for index, item in enumerate(response["output"]):
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"])
        start = item | ({"summary": []} if empty is None else empty | {"status": "in_progress"})
        yield "output_item.added", {"output_index": index, "item": start}
        for kind, fields in _item_steps(item):
            yield kind, {"item_id": item["id"], "output_index": index, **fields}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _item_steps(item):
    if item["type"] == "function_call":
        yield from (
            ("function_call_arguments.delta", {"delta": piece}) for piece in pieces(item["arguments"])
        )
        yield "function_call_arguments.done", {"arguments": item["arguments"], "name": item["name"]}
    for index, part in enumerate(item.get("summary", [])):
        at = {"summary_index": index}
        yield "reasoning_summary_part.added", at | {"part": part | {"text": ""}}
        yield from (("reasoning_summary_text.delta", at | {"delta": piece}) for piece in pieces(part["text"]))
        yield "reasoning_summary_text.done", at | {"text": part["text"]}
        yield "reasoning_summary_part.done", at | {"part": part}
    for index, part in enumerate(item.get("content", [])):
        at, kind = {"content_index": index}, part["type"]
        name, more = ("text", {"logprobs": []}) if kind == "output_text" else ("refusal", {})
        yield "content_part.added", at | {"part": part | {name: ""}}
        yield from ((f"{kind}.delta", at | more | {"delta": piece}) for piece in pieces(part[name]))
        yield f"{kind}.done", at | more | {name: part[name]}
        yield "content_part.done", at | {"part": part}

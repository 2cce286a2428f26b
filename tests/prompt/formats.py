"""Sending a request in any of the three formats, and reading it."""

import json

from tests.harness import blocks
from tests.standins import openai_rules, rules

FORMATS = ("anthropic", "openai-chat", "openai-responses")
CLAUDE, GPT = "claude-sonnet-5-5", "gpt-5.5"
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aW1hZ2U="}}


class Models:
    """The real SDKs, over the strict stand-ins."""

    def __init__(self, claude, gpt):
        self.claude, self.gpt = claude, gpt
        self.anthropic, self.openai = claude.client(), gpt.client()

    def answer(self, format, request, reply):
        (self.claude if format == "anthropic" else self.gpt).script(reply)
        if format == "anthropic":
            return self.anthropic.messages.create(model=CLAUDE, max_tokens=100, **request)
        if format == "openai-chat":
            return self.openai.chat.completions.create(model=GPT, **request)
        return self.openai.responses.create(model=GPT, store=False, **request)

    @staticmethod
    def calls(answer):
        if hasattr(answer, "choices"):
            return answer.choices[0].message.tool_calls or []
        listed = answer.output if hasattr(answer, "output") else answer.content
        return [each for each in listed if each.type in ("tool_use", "function_call")]


def accepted(format, request):
    if format == "anthropic":
        rules.validate({"model": CLAUDE, "max_tokens": 1, **request})
    elif format == "openai-chat":
        openai_rules.validate_chat({"model": GPT, **request})
    else:
        openai_rules.validate_responses({"model": GPT, **request})
    return request


def pieces(request):
    """As JSON texts, in the order in which the cache reads them. For OpenAI each is a whole message."""
    if "system" in request:
        return blocks(request)
    listed = [
        request.get("tools"),
        request.get("instructions"),
        *(request.get("messages") or request["input"]),
    ]
    return [json.dumps(piece) for piece in listed]


def extends(later, earlier):
    before = pieces(earlier)
    return pieces(later)[: len(before)] == before


def texts(request):
    """The texts of the turns, without tool calls."""
    contents = (turn.get("content") or [] for turn in request.get("messages") or request["input"])
    parts = (part for each in contents for part in ([{"text": each}] if isinstance(each, str) else each))
    return [part["text"] for part in parts if "text" in part]

"""Any server that speaks OpenAI's Chat Completions, a local one included."""

import json
from typing import Any

import httpx2
from pydantic import BaseModel, Field

from foreword.errors import ModelFailed
from foreword.llm.model import THINKING_TOKENS, Model, Question, Usage, checked_key, failure
from foreword.text.tokens import estimate_tokens

OPENAI_URL = "https://api.openai.com/v1"
_UNFINISHED = {
    "length": "The model's answer was cut off by its limit of tokens.",
    "content_filter": "The model refused to answer.",
    "tool_calls": "The model stopped before finishing its answer.",
}
# Servers differ in the other keywords that they take. The answer is checked against them all afterwards.
_PORTABLE = {"type", "description", "enum", "const", "$ref", "items", "anyOf", "properties", "$defs"}


class _Cached(BaseModel):
    cached_tokens: int | None = None


class _Tokens(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    prompt_tokens_details: _Cached | None = None


class _Billed(BaseModel):
    usage: _Tokens | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Reply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class ChatCompletions(Model):
    def __init__(self, api_key: str | None, base_url: str | None, model: str) -> None:
        self.model = model
        headers = {"authorization": f"Bearer {checked_key(api_key)}"} if api_key else {}
        self._client = httpx2.Client(base_url=base_url or OPENAI_URL, headers=headers)
        self._takes_schema = True

    def _post(self, question: Question) -> bytes:
        schema, sends_schema = _strict(question.shape.model_json_schema()), self._takes_schema
        enforced = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": schema},
        }
        # A local server enforces the schema without showing it to the model.
        system = f"{question.instructions}\n\nAnswer with JSON that fits this schema:\n{json.dumps(schema)}"
        request = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": question.data}],
            "max_completion_tokens": question.max_tokens + THINKING_TOKENS,
            "response_format": enforced if sends_schema else {"type": "json_object"},
        }
        with self._client.stream(
            "POST", "chat/completions", json=request, timeout=question.seconds_left()
        ) as reply:
            body = question.received(reply.iter_bytes())
        if reply.is_success:
            return body
        if (
            sends_schema
            and reply.status_code in (400, 422)
            and (b"response_format" in body or b"json_schema" in body)
        ):
            self._takes_schema = False
            return self._post(question)
        raise failure(reply.status_code, reply.headers, body)

    def _usage(self, question: Question, body: bytes) -> Usage:
        if not (tokens := _Billed.model_validate_json(body).usage):  # the spend cap must still hold
            sent = estimate_tokens(question.instructions + question.data)
            return Usage(sent, estimate_tokens(body.decode()), 0, 0)
        cached = (tokens.prompt_tokens_details or _Cached()).cached_tokens or 0
        return Usage(max(tokens.prompt_tokens - cached, 0), tokens.completion_tokens, cached, 0)

    def _text(self, body: bytes) -> str:
        choice = _Reply.model_validate_json(body).choices[0]
        reason = "content_filter" if choice.message.refusal else choice.finish_reason
        if reason in _UNFINISHED:
            raise ModelFailed(_UNFINISHED[reason])
        text = (choice.message.content or "").lstrip()
        return text.partition("</think>")[2] if text.startswith("<think>") else text  # as open models write


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """As OpenAI's strict mode wants it: every field required, no others, and nothing beside a reference."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    kept = {keyword: value for keyword, value in schema.items() if keyword in _PORTABLE}
    for keyword in kept.keys() & {"properties", "$defs"}:
        kept[keyword] = {name: _strict(inner) for name, inner in kept[keyword].items()}
    if "items" in kept:
        kept["items"] = _strict(kept["items"])
    if "anyOf" in kept:
        kept["anyOf"] = [_strict(inner) for inner in kept["anyOf"]]
    if "properties" in kept:
        kept |= {"required": list(kept["properties"]), "additionalProperties": False}
    return kept

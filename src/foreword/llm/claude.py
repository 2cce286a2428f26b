"""Claude, through its SDK. Import it only when needed: the SDK is slow to load."""

import logging
import re

import anthropic
import httpx2
from anthropic.types import OutputConfigParam
from pydantic import BaseModel

from foreword.errors import ModelFailed
from foreword.llm.model import THINKING_TOKENS, Model, Question, Usage, checked_key, failure

# At debug level the SDK logs whole requests, which hold users' text.
logging.getLogger("anthropic._base_client").setLevel(logging.INFO)

_UNFINISHED = {
    "max_tokens": "Claude's answer was cut off at max_tokens.",
    "model_context_window_exceeded": "Claude's answer was cut off by its context window.",
    "refusal": "Claude refused to answer.",
}
# Every model accepts a request that says nothing of thinking. Only these are known to accept "disabled".
_CAN_STOP_THINKING = re.compile(r"(haiku-5-5|(sonnet|opus)-5)(?!-\d{1,2}\b)")
_BEFORE_EFFORT = re.compile(r"claude-3|(haiku|sonnet)-4-5|(sonnet|opus)-4(-[01]\b|-\d{8})")


class _Tokens(BaseModel):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Billed(BaseModel):
    usage: _Tokens | None = None


class _Block(BaseModel):
    type: str
    text: str = ""


class _Reply(BaseModel):
    content: list[_Block]
    stop_reason: str


class Claude(Model):
    def __init__(self, api_key: str, base_url: str | None, model: str) -> None:
        self.model = model
        # Without a key the SDK would look for someone else's in the environment and on disk.
        self._client = anthropic.Anthropic(api_key=checked_key(api_key), base_url=base_url, max_retries=0)

    def _post(self, question: Question) -> bytes:
        schema = anthropic.transform_schema(question.shape)
        output: OutputConfigParam = {"format": {"type": "json_schema", "schema": schema}}
        if not _BEFORE_EFFORT.search(self.model):
            output["effort"] = "low"
        stops = _CAN_STOP_THINKING.search(self.model)
        try:
            with self._client.messages.with_streaming_response.create(
                model=self.model,
                max_tokens=question.max_tokens + (0 if stops else THINKING_TOKENS),
                system=question.instructions,
                messages=[{"role": "user", "content": question.data}],
                thinking={"type": "disabled"} if stops else anthropic.omit,
                output_config=output,
                timeout=question.seconds_left(),
            ) as response:
                return question.received(response.iter_bytes())
        except anthropic.APIStatusError as error:
            raise failure(
                error.status_code, error.response.headers, str(error.body).encode(errors="replace")
            ) from None
        except anthropic.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.HTTPError):
                raise error.__cause__ from None
            raise ModelFailed("The connection to the model's API failed.") from None

    def _usage(self, question: Question, body: bytes) -> Usage | None:
        if not (tokens := _Billed.model_validate_json(body).usage):
            return None
        read, written = tokens.cache_read_input_tokens, tokens.cache_creation_input_tokens
        return Usage(tokens.input_tokens, tokens.output_tokens, read or 0, written or 0)

    def _text(self, body: bytes) -> str:
        reply = _Reply.model_validate_json(body)
        if reply.stop_reason != "end_turn":
            raise ModelFailed(
                _UNFINISHED.get(reply.stop_reason, "Claude stopped before finishing its answer.")
            )
        return "".join(block.text for block in reply.content if block.type == "text")

"""The one module that calls Claude. Import it only when needed: the SDK is slow to load."""

import json
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

import anthropic
import httpx2
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from foreword.errors import ModelFailed

T = TypeVar("T", bound=BaseModel)

# At debug level the SDK logs whole requests, which hold users' text.
logging.getLogger("anthropic._base_client").setLevel(logging.INFO)

_UNFINISHED = {
    "max_tokens": "Claude's answer was cut off at max_tokens.",
    "model_context_window_exceeded": "Claude's answer was cut off by its context window.",
    "refusal": "Claude refused to answer.",
}
_CAUSES = {
    400: "the request is invalid, or a spend limit was reached",
    401: "the API key is not valid",
    402: "the account has a billing problem",
    403: "the API key lacks permission",
    404: "the model or the base URL does not exist",
    413: "the request is too large",
    429: "the rate limit was reached",
    529: "it is overloaded",
}
_WORTH_RETRYING = {408, 409, 429}


@dataclass(frozen=True)
class Usage:
    """The tokens that one call was billed for. `input` excludes those read from or written to the cache."""

    input: int
    output: int
    cache_read: int
    cache_write: int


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


class Claude:
    """Asks for structured answers. It never retries: the caller knows how long it can wait."""

    def __init__(self, api_key: str, base_url: str | None, model: str) -> None:
        # Without a key the SDK would look for someone else's in the environment and on disk.
        if not api_key or not all("!" <= character <= "~" for character in api_key):
            raise ModelFailed(
                "The Anthropic API key is empty or has a space or a non-ASCII character.", permanent=True
            )
        self.model = model
        self._client = anthropic.Anthropic(api_key=api_key, base_url=base_url, max_retries=0)

    def ask(
        self,
        shape: type[T],
        instructions: str,
        data: object,
        *,
        max_tokens: int,
        timeout: float,
        spent: Callable[[Usage], None],
    ) -> T:
        """Return Claude's answer about `data` within `timeout` seconds, or raise ModelFailed.

        `spent` is called, in the caller's thread, for every reply that reports usage, even an unusable one.
        """
        # Socket timeouts restart with each byte, so only waiting from outside bounds the whole call.
        call: Future[bytearray] = Future()
        content = _as_json(data)

        def post() -> None:
            try:
                call.set_result(self._post(shape, instructions, content, max_tokens, timeout))
            except (TimeoutError, anthropic.AnthropicError, httpx2.HTTPError) as error:
                call.set_exception(error)

        # A pool's thread would hold up the process's exit, and cannot be started during it.
        threading.Thread(target=post, daemon=True).start()
        # Causes are dropped throughout, because their messages can quote the request or the answer.
        try:
            return _answer(shape, call.result(timeout), spent)
        except (TimeoutError, anthropic.APITimeoutError, httpx2.TimeoutException):
            raise ModelFailed("Claude did not answer in time.") from None
        except (anthropic.APIConnectionError, httpx2.RequestError):
            raise ModelFailed("The connection to the Anthropic API failed.") from None
        except anthropic.APIStatusError as error:
            raise _failure(error) from None
        except ValidationError:
            raise ModelFailed("Claude's answer does not have the shape that was asked for.") from None

    def _post(
        self, shape: type[BaseModel], instructions: str, data: str, max_tokens: int, timeout: float
    ) -> bytearray:
        deadline = time.monotonic() + timeout
        if timeout <= 0:
            raise TimeoutError
        body = bytearray()
        with self._client.messages.with_streaming_response.create(
            model=self.model,
            max_tokens=max_tokens,
            system=instructions,
            messages=[{"role": "user", "content": data}],
            thinking={"type": "disabled"},
            output_config={
                "effort": "low",
                "format": {"type": "json_schema", "schema": anthropic.transform_schema(shape)},
            },
            timeout=timeout,
        ) as response:
            for chunk in response.iter_bytes():
                if time.monotonic() > deadline:  # Nobody is waiting any more: free the thread and the socket.
                    raise TimeoutError
                body += chunk
        return body


def _as_json(data: object) -> str:
    # Escapes would multiply the tokens of other scripts. A lone surrogate cannot be sent at all.
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python)
    return text.encode(errors="replace").decode()


def _answer(shape: type[T], body: bytearray, spent: Callable[[Usage], None]) -> T:
    if tokens := _Billed.model_validate_json(body).usage:
        spent(
            Usage(
                input=tokens.input_tokens,
                output=tokens.output_tokens,
                cache_read=tokens.cache_read_input_tokens or 0,
                cache_write=tokens.cache_creation_input_tokens or 0,
            )
        )
    reply = _Reply.model_validate_json(body)
    if reply.stop_reason != "end_turn":
        raise ModelFailed(_UNFINISHED.get(reply.stop_reason, "Claude stopped before finishing its answer."))
    text = "".join(block.text for block in reply.content if block.type == "text")
    if not text.strip():
        raise ModelFailed("Claude's answer was empty.")
    return shape.model_validate_json(text)


def _failure(error: anthropic.APIStatusError) -> ModelFailed:
    if error.error_code == "enforced_spend_limit_reached":
        return ModelFailed("The Anthropic account has reached its spend limit.", permanent=True)
    status = error.status_code
    return ModelFailed(
        f"The Anthropic API answered {status}: {_CAUSES.get(status, 'the call failed')}.",
        retry_after=_seconds(error.response.headers.get("retry-after", "")),
        permanent=status < 500 and status not in _WORTH_RETRYING,
    )


def _seconds(header: str) -> float:
    try:
        seconds = float(header)
    except ValueError:
        return 0
    return seconds if 0 < seconds < float("inf") else 0

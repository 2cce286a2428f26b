"""What every model's API shares: a structured answer within a time limit, and failures that quote nothing."""

import json
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from foreword.errors import ModelFailed, ModelUnavailable

T = TypeVar("T", bound=BaseModel)
THINKING_TOKENS = 4_000  # on top of the answer's, for a model that may think first

_CAUSES = {
    400: "the request is invalid",
    401: "the API key is not valid",
    402: "the account has a billing problem",
    403: "the API key lacks permission",
    404: "the model or the base URL does not exist",
    413: "the request is too large",
    429: "the rate limit was reached",
    529: "it is overloaded",
}
_WORTH_RETRYING = {408, 409, 429}
_FOR_THE_OPERATOR = {401, 402, 403, 404}
# Both vendors answer 400 or 429 when the money runs out, and only the words tell.
_OUT_OF_MONEY = (
    b"spend_limit",
    b"usage limits",
    b"credit balance",
    b"insufficient_quota",
    b"billing_hard_limit",
)


@dataclass(frozen=True)
class Usage:
    """The tokens that one call was billed for. `input` excludes those read from or written to the cache."""

    input: int
    output: int
    cache_read: int
    cache_write: int


class Question(NamedTuple):
    shape: type[BaseModel]
    instructions: str
    data: str
    max_tokens: int
    deadline: float

    def seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def received(self, chunks: Iterable[bytes]) -> bytes:
        """It gives up once nobody is waiting, which frees the thread and the socket."""
        return b"".join(chunk for chunk in chunks if self.seconds_left())


class Model(ABC):
    """Asks for structured answers. It never retries: the caller knows how long it can wait."""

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
        """Return the answer about `data` within `timeout` seconds, or raise ModelFailed.

        `spent` is called, in the caller's thread, for every reply that is billed, even an unusable one.
        """
        # Socket timeouts restart with each byte, so only waiting from outside bounds the whole call.
        call: Future[bytes] = Future()
        question = Question(shape, instructions, _as_json(data), max_tokens, time.monotonic() + timeout)

        def post() -> None:
            try:
                call.set_result(self._post(question))
            except (TimeoutError, ModelFailed, httpx2.HTTPError) as error:
                call.set_exception(error)

        # A pool's thread would hold up the process's exit, and cannot be started during it.
        threading.Thread(target=post, daemon=True).start()
        # Causes are dropped throughout, because their messages can quote the request or the answer.
        try:
            body = call.result(timeout)
            if usage := self._usage(question, body):
                spent(usage)
            if not (text := self._text(body)).strip():
                raise ModelFailed("The model's answer was empty.")
            return shape.model_validate_json(text)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise ModelUnavailable("No connection to the model's API could be made.") from None
        except (TimeoutError, httpx2.TimeoutException):
            raise ModelFailed("The model did not answer in time.") from None
        except httpx2.HTTPError:
            raise ModelFailed("The connection to the model's API failed.") from None
        except ValidationError:
            raise ModelFailed("The model's answer does not have the shape that was asked for.") from None

    @abstractmethod
    def _post(self, question: Question) -> bytes:
        """The body of a successful reply."""

    @abstractmethod
    def _usage(self, question: Question, body: bytes) -> Usage | None: ...

    @abstractmethod
    def _text(self, body: bytes) -> str:
        """The finished answer."""


def checked_key(key: str) -> str:
    if not key or not all("!" <= character <= "~" for character in key):
        raise ModelUnavailable("The model's API key is empty or has a space or a non-ASCII character.")
    return key


def failure(status: int, headers: httpx2.Headers, body: bytes) -> ModelFailed:
    if status in (400, 429) and any(words in body for words in _OUT_OF_MONEY):
        return ModelUnavailable(
            f"The model's API answered {status}: the account is out of credit, or at its spend limit."
        )
    message = f"The model's API answered {status}: {_CAUSES.get(status, 'the call failed')}."
    if status in _FOR_THE_OPERATOR:
        return ModelUnavailable(message)
    return ModelFailed(
        message,
        retry_after=_seconds(headers.get("retry-after", "")),
        permanent=status < 500 and status not in _WORTH_RETRYING,
    )


def _as_json(data: object) -> str:
    # Escapes would multiply the tokens of other scripts. A lone surrogate cannot be sent at all.
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python)
    return text.encode(errors="replace").decode()


def _seconds(header: str) -> float:
    try:
        seconds = float(header)
    except ValueError:
        return 0
    return seconds if 0 < seconds < float("inf") else 0

"""Validated field types and stated limits, shared by every request."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import orjson
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from foreword.contracts import replies
from foreword.errors import Invalid

MAX_MESSAGE_CHARS = 1_000_000
MAX_MESSAGES = 1_000
MAX_BODY_BYTES = 32 * 2**20
MAX_MEMORY_CHARS = 20_000
MAX_METADATA_BYTES = 16_384
MAX_MESSAGE_METADATA_BYTES = 2_048  # each of a message's passages has a copy
MAX_DEPTH = 64
MAX_ID_CHARS = 256
MAX_COLLECTIONS = 8  # in one read
MAX_SCOPES = 32


def storable(value: Any, depth: int = 0) -> Any:
    """Refuse JSON that could not be stored and sent back unchanged."""
    if depth > MAX_DEPTH:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep")
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError("holds a lone surrogate, which is not valid Unicode") from None
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            storable(item, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("holds a number that is not finite")
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError("holds an integer past 64 bits")
    return value


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _not_a_number(value: Any) -> Any:
    if isinstance(value, datetime) or (isinstance(value, str) and "-" in value[1:]):
        return value
    raise ValueError("must be an RFC 3339 time, such as 2024-03-01T09:00:00Z")


def _in_range(moment: datetime) -> datetime:
    if not 1900 <= moment.year < 2200:
        raise ValueError("must be between the years 1900 and 2199")
    return moment


def _small(metadata: dict[str, Any], most: int = MAX_METADATA_BYTES) -> dict[str, Any]:
    if len(orjson.dumps(metadata)) > most:
        raise ValueError(f"must be at most {most:,} bytes of JSON")
    return metadata


def _explain_name(name: Any, check: ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(name)
    except ValidationError:  # which would quote the pattern
        raise ValueError(
            "must be 1 to 64 letters, digits or underscores, with only spaces or . : @ - between them"
        ) from None


Storable = AfterValidator(storable)
NoNul = AfterValidator(_without_nul)
NotBlank = AfterValidator(_not_blank)

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS), Storable, NoNul]
Text = Annotated[str, Field(min_length=1, max_length=MAX_MEMORY_CHARS), Storable, NoNul, NotBlank]
LocalTime = Annotated[AwareDatetime, BeforeValidator(_not_a_number), AfterValidator(_in_range)]
Time = Annotated[LocalTime, AfterValidator(lambda moment: moment.astimezone(UTC))]
Metadata = Annotated[dict[str, Any], Storable, AfterValidator(_small)]
MessageMetadata = Annotated[Metadata, AfterValidator(lambda given: _small(given, MAX_MESSAGE_METADATA_BYTES))]
MetadataFilter = Annotated[dict[str, Any], Field(max_length=32), Storable, AfterValidator(_small)]
Tokens = Annotated[int, Field(ge=0, le=1_000_000)]
Scopes = Annotated[list[Id], Field(max_length=MAX_SCOPES)]
CollectionName = Annotated[
    str, Field(max_length=64, pattern=r"^\w([\w .:@-]*\w)?$"), WrapValidator(_explain_name)
]
Collections = Annotated[list[CollectionName], Field(max_length=MAX_COLLECTIONS)]
Author = Literal["agent"]
Kind = replies.Kind
Tier = replies.Tier


class Request(BaseModel):
    """A misspelt field is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid")


class Paged(Request):
    limit: int = Field(100, ge=1, le=1000)
    cursor: Annotated[str, Field(max_length=64)] | None = None


def describe_problems(problems: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's first few complaints on one line, each with its field and without the input."""
    fields = [".".join(str(part)[:40] for part in problem["loc"]) for problem in problems[:3]]
    causes = [problem["msg"].removeprefix("Value error, ") for problem in problems[:3]]
    return "; ".join(
        f"{field}: {cause}" if field else cause for field, cause in zip(fields, causes, strict=True)
    )


@contextmanager
def validating(place: str = "") -> Iterator[None]:
    """Pydantic's complaints become `Invalid`, after the place that the input came from."""
    try:
        yield
    except ValidationError as error:
        problems = describe_problems(error.errors())
        raise Invalid(f"{place}: {problems}" if place else problems) from None

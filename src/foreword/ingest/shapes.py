"""What a message may look like."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, PlainValidator, WithJsonSchema, model_validator

from foreword.contracts.fields import MAX_MESSAGE_CHARS, MAX_MESSAGES, Id, LocalTime, Request, storable
from foreword.ingest.openai_format import from_openai
from foreword.text.content import Content, blocks_of, spoken

MAX_BLOCKS = 1_000
Count = Annotated[int, Field(ge=0, le=10**9)] | None
_REQUIRED: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "image": {"source": dict},
    "document": {"source": dict},
    "tool_use": {"id": str, "name": str, "input": dict},
    "tool_result": {"tool_use_id": str},
    "thinking": {"thinking": str},
    "redacted_thinking": {"data": str},
}
_JSON_NAMES: dict[type, str] = {str: "a string", dict: "an object"}
_ONLY_FROM = {"tool_use": "assistant", "thinking": "assistant", "redacted_thinking": "assistant"}
_ONLY_FROM["tool_result"] = "user"


def check_blocks(content: object) -> None:
    if isinstance(content, str):
        return
    if not isinstance(content, list) or len(content) > MAX_BLOCKS:
        raise ValueError(f"must be a string or a list of at most {MAX_BLOCKS:,} blocks")
    for number, block in enumerate(content):
        if not isinstance(block, dict) or not isinstance(block.get("type"), str):
            raise ValueError(f"block {number} must be an object with a type")
        for name, expected in _REQUIRED.get(block["type"], {}).items():
            if not isinstance(block.get(name), expected):
                raise ValueError(f"block {number} ({block['type']}) needs {name}, {_JSON_NAMES[expected]}")
        if block["type"] in ("tool_result", "search_result", "mcp_tool_result"):
            check_blocks("" if block.get("content") is None else block["content"])


def _checked(content: Any) -> Any:
    check_blocks(storable(content))
    if sum(len(text) for _, text in spoken("user", content)) > MAX_MESSAGE_CHARS:
        raise ValueError(f"holds more than {MAX_MESSAGE_CHARS:,} characters of text")
    return content


_CONTENT_SCHEMA = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]}
# Validated by hand, since a union would report its first branch's complaint about a list of blocks.
CheckedContent = Annotated[Content, PlainValidator(_checked), WithJsonSchema(_CONTENT_SCHEMA)]


class Usage(BaseModel):
    """The API's report on the request that this message answered."""

    input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None


class Message(Request):
    """One turn, in Anthropic's format or OpenAI's. A system message is kept but never replayed."""

    id: Id | None = None
    role: Literal["user", "assistant", "system"]
    name: Id | None = None
    content: CheckedContent
    at: LocalTime | None = None
    usage: Usage | None = None

    @model_validator(mode="before")
    @classmethod
    def _translate(cls, message: Any) -> Any:
        return from_openai(message) if isinstance(message, dict) else message

    @model_validator(mode="after")
    def _blocks_suit_role(self) -> Self:
        for block in blocks_of(self.content):
            if _ONLY_FROM.get(block["type"], self.role) != self.role:
                raise ValueError(f"content: a {block['type']} block cannot have the role {self.role}")
        return self


class NewMessages(Request):
    user_id: Id
    session_id: Id
    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    bulk: bool = Field(False, description="Part of an import, which must not delay live sessions.")

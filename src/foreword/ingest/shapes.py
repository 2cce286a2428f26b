"""What a message may look like."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from foreword.contracts.fields import (
    MAX_MESSAGE_CHARS,
    MAX_MESSAGES,
    Author,
    Id,
    LocalTime,
    MessageMetadata,
    Request,
    storable,
)
from foreword.contracts.formats import Format
from foreword.providers.reading import BadEntry, read_message, read_messages
from foreword.text.content import NATIVE, Content, blocks_of, spoken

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
_ONLY_FROM |= {"native_reasoning": "assistant", "tool_result": "user"}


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
        native = block.get(NATIVE, {})
        if not isinstance(native, dict) or not all(isinstance(fields, dict) for fields in native.values()):
            raise ValueError(f"block {number}: {NATIVE} must hold an object for each format")
        if block["type"] in ("tool_result", "search_result", "mcp_tool_result"):
            check_blocks("" if block.get("content") is None else block["content"])


def _checked(content: Any) -> Any:
    check_blocks(storable(content))
    if sum(len(text) for _, text in spoken("user", content)) > MAX_MESSAGE_CHARS:
        raise ValueError(f"holds more than {MAX_MESSAGE_CHARS:,} characters of text")
    return content


_CONTENT_SCHEMA = {
    "anyOf": [
        {"type": "string"},
        {"type": "array", "items": {"type": "object", "additionalProperties": True}},
    ]
}
# Validated by hand, since a union would report its first branch's complaint about a list of blocks.
CheckedContent = Annotated[Content, PlainValidator(_checked), WithJsonSchema(_CONTENT_SCHEMA)]


class Usage(BaseModel):
    """The API's report on the request that this message answered."""

    input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_read_input_tokens: Count = None


class Message(Request):
    """One turn, in any provider's format. A system message is kept but never replayed."""

    id: Id | None = None
    role: Literal["user", "assistant", "system"]
    name: Id | None = None
    content: CheckedContent
    at: LocalTime | None = None
    usage: Usage | None = None
    author: Author | None = Field(default=None, description="For a user-role turn that a program wrote.")
    metadata: MessageMetadata | None = Field(default=None, description="Its memories get this too.")

    @model_validator(mode="before")
    @classmethod
    def _translate(cls, message: Any) -> Any:
        return read_message(message, "anthropic") if isinstance(message, dict) else message

    @model_validator(mode="after")
    def _blocks_suit_role(self) -> Self:
        if self.author and self.role != "user":
            raise ValueError("author: only a turn with the role user can have one")
        for block in blocks_of(self.content):
            if _ONLY_FROM.get(block["type"], self.role) != self.role:
                raise ValueError(f"content: a {block['type']} block cannot have the role {self.role}")
        return self


class NewMessages(Request):
    user_id: Id
    session_id: Id
    scope: Id | None = Field(default=None, description="The session's scope, which its first message sets.")
    format: Format | None = Field(default=None, description="Whose the blocks are, if some types are new.")
    messages: list[Message] = Field(
        max_length=MAX_MESSAGES,
        description="Messages, items of the Responses API, or whole replies.",
        json_schema_extra={"minItems": 1},
    )
    bulk: bool = Field(False, description="Part of an import, which must not delay live sessions.")

    @field_validator("messages", mode="before", json_schema_input_type=list[Message | dict[str, Any]])
    @classmethod
    def _read(cls, entries: Any, info: ValidationInfo) -> Any:
        if entries == []:  # checked here, as a reply that must be discarded leaves the list empty too
            raise ValueError("List should have at least 1 item")
        if not isinstance(entries, list) or len(entries) > MAX_MESSAGES or isinstance(entries[0], Message):
            return entries
        try:
            return read_messages(entries, info.data.get("format"))
        except BadEntry as bad:  # reported at its position, as any other complaint about a message is
            raise ValidationError.from_exception_data(
                cls.__name__,
                [
                    {
                        "type": "value_error",
                        "loc": (bad.position,),
                        "input": None,
                        "ctx": {"error": bad.problem},
                    }
                ],
            ) from None

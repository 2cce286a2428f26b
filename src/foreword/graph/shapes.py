"""What may be written to the graph. The CLI checks files with it, so nothing heavy is imported."""

from typing import Annotated

from pydantic import Field

from foreword.fields import Id, NotBlank, Request, Text

MAX_PER_CALL = 1_000
MAX_DESCRIPTION_CHARS = 1_000

Name = Annotated[Id, NotBlank]


class NewEntity(Request):
    name: Name
    type: Name | None = None
    description: Annotated[Text, Field(max_length=MAX_DESCRIPTION_CHARS)] | None = None


class NewEdge(Request):
    source: Name
    type: Name
    target: Name


class Additions(Request):
    user_id: Id
    entities: list[NewEntity] = Field([], max_length=MAX_PER_CALL)
    edges: list[NewEdge] = Field([], max_length=MAX_PER_CALL)

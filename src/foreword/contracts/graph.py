"""What may be written to the graph, and what is read from it."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from foreword.contracts.fields import Id, NotBlank, Request, Text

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


class Added(TypedDict):
    entities: list[str]  # their ids, in the order given
    edges: list[str]


class Entity(TypedDict):
    id: str
    name: str
    type: str | None
    description: str | None


class Edge(TypedDict):
    id: str
    source: str
    type: str
    target: str
    curated: bool  # false if it was proposed by a conversation, and lasts as long as its message
    created_at: str


class Graph(TypedDict):
    entities: list[Entity]
    edges: list[Edge]  # of a walk, the nearest first
    truncated: bool

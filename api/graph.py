"""A user's entities, and the typed edges between them."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader, Writer
from foreword.contracts import graph as shapes
from foreword.contracts.graph import Added, Graph
from foreword.curation import graph as curation
from foreword.graph import walk

router = APIRouter(prefix="/graph", tags=["graph"])


@router.post("", response_model=Added)
def add_to_graph(caller: Writer, body: shapes.Additions) -> Response:
    """An edge makes the entities that it names. Adding anything twice stores it once."""
    return caller.answer(curation.add_to_graph, body)


@router.get("", response_model=Graph)
def read_graph(caller: Reader, request: Annotated[walk.Walk, Query()]) -> Response:
    return caller.answer(walk.read_graph, request)


@router.delete("/edges/{edge_id}", status_code=204)
def delete_edge(caller: Writer, edge_id: str) -> Response:
    return caller.answer(curation.delete_edge, edge_id)


@router.delete("/entities/{entity_id}", status_code=204)
def delete_entity(caller: Writer, entity_id: str) -> Response:
    """Its edges go with it."""
    return caller.answer(curation.delete_entity, entity_id)

"""Adding, listing, editing and deleting memories."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader, ScopedWriter
from foreword.contracts.replies import History, Memory, Page
from foreword.curation import corrections
from foreword.ingest.memories import NewMemory, add_memory
from foreword.recall import browse

router = APIRouter(prefix="/memories", tags=["memories"])


@router.post("", response_model=Memory)
def store_memory(caller: ScopedWriter, body: NewMemory) -> Response:
    """Adding the same memory again gives the one that is stored."""
    return caller.answer(add_memory, body)


@router.get("", response_model=Page[Memory])
def list_memories(caller: Reader, listing: Annotated[browse.MemoryListing, Query()]) -> Response:
    """Newest first."""
    return caller.answer(browse.list_memories, listing)


@router.get("/{memory_id}", response_model=Memory)
def read_memory(caller: Reader, memory_id: str) -> Response:
    return caller.answer(browse.get_memory, memory_id)


@router.get("/{memory_id}/history", response_model=History)
def read_history(caller: Reader, memory_id: str) -> Response:
    """Its events, and the values that it replaced or was replaced by."""
    return caller.answer(browse.history, memory_id)


@router.patch("/{memory_id}", response_model=Memory)
def edit_memory(caller: ScopedWriter, memory_id: str, body: corrections.MemoryEdit) -> Response:
    return caller.answer(corrections.edit_memory, memory_id, body)


@router.delete("/{memory_id}", status_code=204)
def delete_memory(caller: ScopedWriter, memory_id: str) -> Response:
    return caller.answer(corrections.delete_memory, memory_id)

"""An agent's notes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader, Writer
from foreword.contracts.replies import Notes
from foreword.ingest import notes

router = APIRouter(prefix="/notes", tags=["agents"])


@router.get("", response_model=Notes)
def read_notes(caller: Reader, named: Annotated[notes.NotesName, Query()]) -> Response:
    """Notes that were never written are empty, at version 0."""
    return caller.answer(notes.read_notes, named)


@router.put("", response_model=Notes)
def write_notes(caller: Writer, body: notes.NewNotes) -> Response:
    """Answers 409, and changes nothing, if someone wrote after the version that was read."""
    return caller.answer(notes.write_notes, body)

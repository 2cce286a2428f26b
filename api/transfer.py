"""Bringing history in, and taking a user's data out."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from foreword.api.access import Reader, Writer
from foreword.contracts.fields import Id
from foreword.contracts.replies import Imported
from foreword.transfer.export import export_user
from foreword.transfer.importing import Batch, import_records

router = APIRouter(tags=["transfer"])
JSON_LINES = "application/x-ndjson"


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": {JSON_LINES: {"schema": {"type": "string"}}}}},
)
def export(caller: Reader, user_id: Id) -> Response:
    """All that is held about a user, as JSON Lines. It is whole if its last record is of the type `end`."""
    return StreamingResponse(export_user(caller.engine, caller.access, user_id), media_type=JSON_LINES)


@router.post("/import", response_model=Imported)
def import_batch(caller: Writer, body: Batch) -> Response:
    """Stores all of the records or none. A repeat stores nothing twice."""
    return caller.answer(import_records, body)

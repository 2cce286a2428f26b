"""Bringing history in, and taking a user's data out."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from foreword.api.access import Reader, ScopedWriter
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
def export(caller: Reader, user_id: Id, scope: Id | None = None) -> Response:
    """All that a user or one of their scopes holds, as JSON Lines. It is whole if it closes with `end`."""
    return StreamingResponse(export_user(caller.engine, caller.access, user_id, scope), media_type=JSON_LINES)


@router.post("/import", response_model=Imported)
def import_batch(caller: ScopedWriter, body: Batch) -> Response:
    """Stores all of the records or none. A repeat stores nothing twice."""
    return caller.answer(import_records, body)

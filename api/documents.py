"""Documents, and the collections that hold them for many users."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader, ScopedWriter
from foreword.contracts.documents import CollectionEntry, DocumentEntry, DocumentStored
from foreword.contracts.fields import CollectionName, Paged
from foreword.contracts.replies import Erased, Page
from foreword.curation import documents
from foreword.ingest.documents import DocumentName, NewDocument

router = APIRouter(tags=["documents"])


@router.put("/documents", response_model=DocumentStored)
def put_document(caller: ScopedWriter, body: NewDocument) -> Response:
    """Putting it again replaces it, and embeds only what changed."""
    return caller.answer(documents.put_document, body)


@router.get("/documents", response_model=Page[DocumentEntry])
def list_documents(caller: Reader, listing: Annotated[documents.DocumentListing, Query()]) -> Response:
    return caller.answer(documents.list_documents, listing)


@router.delete("/documents", status_code=204)
def delete_document(caller: ScopedWriter, named: Annotated[DocumentName, Query()]) -> Response:
    return caller.answer(documents.delete_document, named)


@router.get("/collections", response_model=Page[CollectionEntry])
def list_collections(caller: Reader, paged: Annotated[Paged, Query()]) -> Response:
    """Those that the key may read."""
    return caller.answer(documents.list_collections, paged)


@router.delete("/collections/{name:path}", response_model=Erased)
def erase_collection(caller: ScopedWriter, name: CollectionName) -> Response:
    """With its memories and documents, and their copies in every user's prompts."""
    return caller.answer(documents.erase_collection, name)

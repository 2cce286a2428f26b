"""The kinds of document, their limits, and the replies about documents and collections."""

from typing import Any, Literal

from typing_extensions import TypedDict

MAX_DOCUMENT_BYTES = 20 * 2**20
MAX_DOCUMENT_CHARS = 3_000_000
MAX_DOCUMENT_PASSAGES = 10_000
OVERSIZED = f"the file is larger than {MAX_DOCUMENT_BYTES // 2**20} MiB: split it"

DocumentFormat = Literal["markdown", "text", "html", "pdf"]
FORMATS: dict[str, DocumentFormat] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".mdx": "markdown",
    ".txt": "text",
    ".text": "text",
    ".rst": "text",
    ".html": "html",
    ".htm": "html",
    ".pdf": "pdf",
}


class DocumentStored(TypedDict):
    name: str
    passages: int
    added: int  # only these are embedded
    removed: int
    unread: list[str]  # the pages of a PDF that have no text, such as scans


class DocumentEntry(TypedDict):
    name: str
    scope: str | None
    passages: int
    metadata: dict[str, Any]
    updated_at: str


class CollectionEntry(TypedDict):
    name: str
    created_at: str

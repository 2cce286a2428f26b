"""What a document is made into, worked out before its owner's lock is taken."""

import base64
from pathlib import PurePosixPath
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from foreword.contracts.documents import (
    FORMATS,
    MAX_DOCUMENT_BYTES,
    MAX_DOCUMENT_PASSAGES,
    OVERSIZED,
    DocumentFormat,
)
from foreword.contracts.fields import Id, Metadata, Storable
from foreword.errors import Invalid, TooLarge
from foreword.ingest.sections import Section, read_document, split_section
from foreword.store.owners import Owned
from foreword.text.secrets import Masking


class DocumentName(Owned):
    name: Id = Field(description="Its ending tells the format, unless `format` does.")
    scope: Id | None = Field(None, description="For a user's document.")

    @model_validator(mode="after")
    def _scope_is_a_users(self) -> Self:
        if self.scope and self.collection:
            raise ValueError("scope: a collection has no scopes")
        return self


class NewDocument(DocumentName):
    text: Annotated[str, Storable] | None = None
    content: str | None = Field(None, description="A file in base64, in place of `text`.")
    format: DocumentFormat | None = Field(None, description="By the name's ending, or else Markdown.")
    metadata: Metadata = Field(default_factory=dict, description="Every passage takes it.")

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.text is None) == (self.content is None):
            raise ValueError("give either text or content")
        return self


class Passage(NamedTuple):
    section: str | None
    text: str


def sections_of(new: NewDocument) -> list[Section]:
    format = new.format or FORMATS.get(PurePosixPath(new.name).suffix.lower(), "markdown")
    if new.text is not None:
        return read_document(new.text, format)
    try:
        data = base64.b64decode("".join((new.content or "").split()), validate=True)
    except ValueError:
        raise Invalid("content: must be base64") from None
    if len(data) > MAX_DOCUMENT_BYTES:
        raise TooLarge(OVERSIZED)
    return read_document(data, format)


def passages_of(sections: list[Section], masking: Masking) -> list[Passage]:
    """Masked before it is split, so that no passage holds half of a key."""
    passages: list[Passage] = []
    for title, text in sections:
        safe = title and masking.mask(title)
        passages += [Passage(safe, passage) for passage in split_section(masking.mask(text))]
        if len(passages) > MAX_DOCUMENT_PASSAGES:
            raise TooLarge(f"the document makes more than {MAX_DOCUMENT_PASSAGES:,} passages: split it")
    return passages

"""Reading a PDF: its text, and what it costs in a prompt."""

import base64
import io
import logging

from foreword.errors import Invalid, TooLarge
from foreword.text.tokens import estimate_tokens

PAGE_PICTURE_TOKENS = 1_600
SAMPLED_PAGES = 5
MAX_PAGES = 1_000

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the file


def pdf_tokens(encoded: str) -> int | None:
    """Models read each page twice: as text, and as a picture. None if it cannot be read."""
    from pypdf import PdfReader  # slow to load, and seldom needed

    try:
        pages = PdfReader(io.BytesIO(base64.b64decode(encoded))).pages
        sample = range(0, len(pages), -(-len(pages) // SAMPLED_PAGES))
        text = sum(estimate_tokens(pages[n].extract_text().encode(errors="replace").decode()) for n in sample)
    except Exception:  # noqa: BLE001 - a damaged file makes the parser raise nearly anything
        return None
    return len(pages) * (PAGE_PICTURE_TOKENS + text // len(sample))


def pdf_pages(data: bytes, max_chars: int) -> list[str]:
    """Each page's text, which is empty for a page that is only a picture."""
    from pypdf import PdfReader

    texts: list[str] = []
    try:
        reader = PdfReader(io.BytesIO(data))
        if reader.is_encrypted and not reader.decrypt(""):
            raise Invalid("the PDF is encrypted: save a copy without a password")
        if len(reader.pages) > MAX_PAGES:
            raise TooLarge(f"the PDF has more than {MAX_PAGES:,} pages: split it")
        for page in reader.pages:
            texts.append(page.extract_text().encode(errors="replace").decode().strip())
            if (max_chars := max_chars - len(texts[-1])) < 0:
                raise TooLarge("the PDF has too much text for one document: split it")
    except (Invalid, TooLarge):
        raise
    except Exception:  # noqa: BLE001 - as above
        raise Invalid("the PDF is damaged, and cannot be read") from None
    if not any(texts):
        raise Invalid("the PDF has no text, so it is probably scanned: run it through OCR first")
    return texts

"""What a PDF costs in a prompt. Models read each page twice: as text, and as a picture."""

import base64
import io
import logging

from foreword.text.tokens import estimate_tokens

PAGE_PICTURE_TOKENS = 1_600
SAMPLED_PAGES = 5

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the file


def pdf_tokens(encoded: str) -> int | None:
    """From its number of pages and the text of a few of them. None if it cannot be read."""
    from pypdf import PdfReader  # slow to load, and seldom needed

    try:
        pages = PdfReader(io.BytesIO(base64.b64decode(encoded))).pages
        sample = range(0, len(pages), -(-len(pages) // SAMPLED_PAGES))
        text = sum(estimate_tokens(pages[n].extract_text().encode(errors="replace").decode()) for n in sample)
    except Exception:  # noqa: BLE001 - a damaged file makes the parser raise nearly anything
        return None
    return len(pages) * (PAGE_PICTURE_TOKENS + text // len(sample))

"""Cut text into sentences and passages: verbatim, stripped slices that never overlap."""

import re
from collections.abc import Iterator

PASSAGE_CHARS = 700
# Any two passages in a row exceed the size, so a text has at most twice this many, plus one.
MAX_FULL_PASSAGES = 1000

_SENTENCE_END = re.compile(r"""[.!?…]["'”’)\]]{0,2}(?=\s)|[。！？।؟۔]{1,3}[」』”）]?|\n""")
_NOT_AN_END = re.compile(r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e|[ap]\.m(?=\. [a-z]))|(?:^|\n) *\d\d?)\.")


def split_sentences(text: str) -> list[str]:
    return [sentence for start, end in _sentence_spans(text) if (sentence := text[start:end].strip())]


def split_passages(text: str) -> list[str]:
    """Whole sentences where possible, packed into passages of about `PASSAGE_CHARS`."""
    size = max(PASSAGE_CHARS, len(text) // MAX_FULL_PASSAGES + 1)
    slices = []
    opened = 0
    for start, end in _sentence_spans(text):
        if end - opened > size and end - start <= size:
            slices.append(text[opened:start])
            opened = start
        while end - opened > size:
            space = text.rfind(" ", opened + size // 2, opened + size)
            cut = space if space > 0 else opened + size
            slices.append(text[opened:cut])
            opened = cut
    slices.append(text[opened:])
    return [passage for piece in slices if (passage := piece.strip())]


def _sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    abbreviations = {match.end() for match in _NOT_AN_END.finditer(text)}
    start = 0
    for match in _SENTENCE_END.finditer(text):
        if match.end() not in abbreviations:
            yield start, match.end()
            start = match.end()
    yield start, len(text)


# Chat bridges put a time before each message, such as "[Tue 2026-05-05 08:14 CEST]".
_STAMP = re.compile(r"\A\s*\[[^\[\]\n]{0,60}\d:\d\d[^\[\]\n]{0,30}\]:?\s*(?=\S)")


def without_stamp(text: str) -> str:
    return _STAMP.sub("", text)

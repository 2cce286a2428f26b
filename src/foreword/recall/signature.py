"""What the ranker knows about a memory, packed into one blob that holds no text.

A blob is a `HEADER`, the text's vector as bytes, its terms as hashes, then a sketch of each content word:
the signs of that word's vector, so that counting differing bits tells how alike two words are.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntFlag, auto

import numpy as np
from numpy.typing import NDArray

from foreword.index.embedder import Embedder, Vectors, unit
from foreword.index.protocol import Sparse
from foreword.text.dates import periods
from foreword.text.terms import terms

SKETCH_BYTES = 48
MAX_WORDS = 200
GIST_WORDS = 24  # of a long passage from the assistant or a tool
TYPICAL_TERMS = 30

HEADER = np.dtype(
    [
        ("dimensions", "<u2"),
        ("terms", "<u4"),
        ("sketches", "<u2"),
        ("traits", "<u2"),
        ("speaker", "<u4"),
        ("day", "<i4"),
        ("first_day", "<i4"),  # of the period that the text speaks of, else the day it was written
        ("last_day", "<i4"),
    ]
)


class Trait(IntFlag):
    ASSISTANT = auto()
    TOOL = auto()
    NOTE = auto()
    FACT = auto()
    ASKS = auto()
    ENDS_ASKING = auto()
    FIRST_PERSON = auto()
    SECOND_PERSON = auto()
    DATED = auto()
    NUMBER = auto()
    NAME = auto()


_ROLES = {"assistant": Trait.ASSISTANT, "tool": Trait.TOOL, "app": Trait.NOTE}
_CUES = {
    Trait.ASKS: re.compile(r"[?？؟]"),
    Trait.ENDS_ASKING: re.compile(r"[?？؟][^.!?？؟]*$"),
    Trait.FIRST_PERSON: re.compile(r"\b(?:i|my|we|our)\b", re.IGNORECASE),
    Trait.SECOND_PERSON: re.compile(r"\byour?\b", re.IGNORECASE),
    Trait.NUMBER: re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice)\b"),
    Trait.NAME: re.compile(r"[a-z] [\"“']?[A-Z][a-z]"),
}
_WORD = re.compile(r"\S{1,30}")


@dataclass(frozen=True, slots=True)
class Entry:
    text: str
    role: str  # user, assistant, tool, or app for what was written through the API
    speaker: str | None
    at: datetime
    is_fact: bool = False


def sign(embedder: Embedder, entries: Sequence[Entry]) -> list[bytes]:
    return [_sign(embedder, entry) for entry in entries]


def index_vectors(signature: bytes) -> tuple[list[float], Sparse]:
    """The unit vector and the BM25 term weights that Qdrant stores. Qdrant supplies the IDF."""
    header = np.frombuffer(signature, HEADER, 1)[0]
    vector = np.frombuffer(signature, np.int8, header["dimensions"], HEADER.itemsize)
    hashes = np.frombuffer(signature, "<u4", header["terms"], HEADER.itemsize + len(vector))
    indices, counts = np.unique(hashes, return_counts=True)
    weights = saturate(counts.astype(np.float32), np.float32(len(hashes) / TYPICAL_TERMS))
    return unit(vector.astype(np.float32)).tolist(), Sparse(indices.tolist(), weights.tolist())


def saturate(counts: Vectors, relative_length: Vectors | np.float32) -> Vectors:
    """BM25's weight for a term that occurs `counts` times: 1 for once in a text of typical length."""
    return counts * 2.2 / (counts + 0.72 + 0.48 * relative_length)


def term_hash(term: str) -> int:
    return zlib.crc32(term.encode())


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def sketch(vectors: Vectors) -> NDArray[np.uint8]:
    dimensions = np.arange(SKETCH_BYTES * 8) % vectors.shape[1]
    return np.ascontiguousarray(np.packbits(vectors[:, dimensions] > 0, axis=1))


def _sign(embedder: Embedder, entry: Entry) -> bytes:
    words = split_words(entry.text)
    limit = GIST_WORDS if entry.role in ("assistant", "tool") else MAX_WORDS
    if len(words) > limit:
        words = _gist(words, limit)
    vectors = embedder.embed(words)
    whole = vectors.sum(axis=0)
    sketches = sketch(vectors[[bool(terms(word)) for word in words]])
    hashes = np.array([term_hash(term) for term in terms(entry.text)], "<u4")

    today = entry.at.date()
    named = periods(entry.text, today)
    first, last = named[0] if named else (today, today)
    traits = _ROLES.get(entry.role, 0) | Trait.FACT * entry.is_fact | Trait.DATED * bool(named)
    traits |= sum(trait for trait, cue in _CUES.items() if cue.search(entry.text))
    name = terms(entry.speaker or "")
    speaker = term_hash(name[0]) if name else 0
    days = (today.toordinal(), first.toordinal(), last.toordinal())
    header = np.array((len(whole), len(hashes), len(sketches), traits, speaker, *days), HEADER)
    vector = np.round(whole * (127 / (np.abs(whole).max() or 1))).astype(np.int8)
    return header.tobytes() + vector.tobytes() + hashes.tobytes() + sketches.tobytes()


def _gist(words: list[str], limit: int) -> list[str]:
    """The most telling distinct words, in their order. Embedding costs by the word."""
    spellings: dict[tuple[str, ...], str] = {}
    weights: Counter[tuple[str, ...]] = Counter()
    for word in words:
        if key := tuple(terms(word)):
            bare = spellings.setdefault(key, word.strip("*#`\"'()[]{}<>.,:;!?-"))
            weights[key] += min(len(bare), 8)
    kept = dict(weights.most_common(limit))
    return [word for key, word in spellings.items() if key in kept]

"""What the ranker knows about a memory, packed into one blob that holds no text.

A blob is a `HEADER`, the text's vector as bytes, its terms as hashes, then a sketch of each content word:
the signs of that word's vector, so that counting differing bits tells how alike two words are.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import IntFlag, auto
from heapq import nlargest

import numpy as np
from numpy.typing import NDArray

from foreword.index.embedder import Embedder, Vectors, unit
from foreword.index.protocol import Sparse
from foreword.text.dates import periods
from foreword.text.terms import STOP_WORDS, terms

SKETCH_BYTES = 48
TYPICAL_TERMS = 30
# Embedding costs by the word, so a text over so many characters is read as a gist of so many words.
GIST = (1000, 120)
MACHINE_GIST = (240, 20)  # assistants and tools write most of the text, and little of what is asked for

HEADER = np.dtype(
    [
        ("dimensions", "<u2"),
        ("terms", "<u4"),
        ("sketches", "<u2"),
        ("traits", "<u2"),
        ("speaker", "<u4"),
        ("written", "<f8"),  # in days, as `date.toordinal` counts them
        ("first_day", "<i4"),  # of the period that the text speaks of, else the day it was written
        ("last_day", "<i4"),
    ]
)


class Trait(IntFlag):
    MACHINE = auto()
    FACT = auto()
    PERSONAL = auto()
    ASKS = auto()
    DATED = auto()
    NUMBER = auto()
    NAME = auto()
    STANDING = auto()


_ROLES = {"assistant": Trait.MACHINE, "tool": Trait.MACHINE, "app": Trait.PERSONAL, "agent": Trait.PERSONAL}
_CUES = {
    Trait.PERSONAL: re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur|i)\b"),
    Trait.NUMBER: re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice)\b"),
    Trait.NAME: re.compile(r"[a-z] [\"“']?[A-Z][a-z]"),
    Trait.STANDING: re.compile(r"\b(?:[Aa]lways|[Nn]ever|[Pp]refer|favou?rite|hate|dislike|avoid|allerg)"),
}
_SIMILARITY = np.cos(np.linspace(0, np.pi, SKETCH_BYTES * 8 + 1, dtype=np.float32))  # by differing bits
_QUESTION = re.compile(r"(?:wh(?:at|ere|en|o|ich|y)|how)(?:'?s)? [^.!,\n]*$", re.IGNORECASE)
_WORD = re.compile(r"\S{1,30}")
_BARE_WORD = re.compile(r"[^\W_]{2,20}")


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
    entry = unpack([signature])
    counts = Counter(entry.terms.tolist())
    if speaker := int(entry.headers["speaker"][0]):
        counts[speaker] += 1  # or a name would find only what others said to that person
    weights = saturate(np.array(list(counts.values()), np.float32), entry.headers["terms"])
    return entry.vectors[0].tolist(), Sparse(list(counts), weights.tolist())


@dataclass(frozen=True, slots=True)
class Unpacked:
    """Signatures side by side. The headers say how many of the terms and sketches belong to each."""

    headers: NDArray[np.void]
    vectors: Vectors
    terms: NDArray[np.uint32]
    sketches: NDArray[np.uint64]


def unpack(signatures: Sequence[bytes]) -> Unpacked:
    start = HEADER.itemsize
    headers = np.frombuffer(b"".join([blob[:start] for blob in signatures]), HEADER)
    middle = start + int(headers["dimensions"][0])
    ends = (middle + 4 * headers["terms"]).tolist()
    vectors = b"".join([blob[start:middle] for blob in signatures])
    hashes = b"".join([blob[middle:end] for blob, end in zip(signatures, ends, strict=True)])
    sketches = b"".join([blob[end:] for blob, end in zip(signatures, ends, strict=True)])
    return Unpacked(
        headers,
        unit(np.frombuffer(vectors, np.int8).reshape(len(headers), -1).astype(np.float32)),
        np.frombuffer(hashes, "<u4"),
        np.frombuffer(sketches, np.uint64).reshape(-1, SKETCH_BYTES // 8),
    )


def saturate(counts: Vectors, lengths: NDArray[np.uint32]) -> Vectors:
    """BM25's weight for a term that occurs `counts` times: 1 for once in a text of typical length."""
    weights: Vectors = counts * 2.2 / (counts + 0.72 + 0.48 * lengths.astype(np.float32) / TYPICAL_TERMS)
    return weights


def term_hash(term: str) -> int:
    return zlib.crc32(term.encode())


def sketch(vectors: Vectors) -> NDArray[np.uint64]:
    dimensions = np.arange(SKETCH_BYTES * 8) % vectors.shape[1]
    return np.packbits((vectors > 0).take(dimensions, axis=1), axis=1).view(np.uint64)


def word_likeness(sketches: NDArray[np.uint64], pool: Unpacked) -> Vectors:
    """For each of these words, a row: how alike it is to the nearest word of each text in the pool."""
    lanes = np.ascontiguousarray(pool.sketches.T)
    differing = np.zeros((len(sketches), lanes.shape[1]), np.uint16)
    for wanted, lane in zip(sketches.T, lanes, strict=True):
        differing += np.bitwise_count(wanted[:, None] ^ lane)
    words = pool.headers["sketches"].astype(np.int64)
    similarity: Vectors = _SIMILARITY[np.minimum.reduceat(differing, words.cumsum() - words, axis=1)]
    return similarity


def words_to_embed(text: str, max_chars: int, gist_words: int) -> list[str]:
    """All the words of a short text. Of a long one, its most telling words, wherever they stand."""
    if len(text) <= max_chars:
        return _WORD.findall(text)
    counts = Counter(word for word in _BARE_WORD.findall(text.lower()) if word not in STOP_WORDS)
    telling = set(nlargest(gist_words, counts, key=lambda word: counts[word] * min(len(word), 8)))
    return [word for word in counts if word in telling]


def asks(text: str) -> bool:
    return any(mark in text for mark in "?？؟") or _QUESTION.match(text) is not None


def _sign(embedder: Embedder, entry: Entry) -> bytes:
    today = entry.at.date()
    named = periods(entry.text, today)
    traits = _ROLES.get(entry.role, 0) | sum(trait for trait, cue in _CUES.items() if cue.search(entry.text))
    traits |= Trait.FACT * entry.is_fact | Trait.DATED * bool(named)
    traits |= Trait.ASKS * (entry.role != "document" and asks(entry.text))  # a document answers its own

    words = words_to_embed(entry.text, *(MACHINE_GIST if traits & Trait.MACHINE else GIST))
    vectors = embedder.embed_stored(words)
    whole = vectors.sum(axis=0)
    # With no content word, the whole text is the one word.
    content = [position for position, word in enumerate(words) if terms(word)]
    sketches = sketch(vectors[content] if content else whole[None])
    hashes = np.array([term_hash(term) for term in terms(entry.text)], "<u4")

    name = terms(entry.speaker or "")
    written = today.toordinal() + (entry.at - datetime.combine(today, time(), entry.at.tzinfo)) / timedelta(1)
    first, last = named[0] if named else (today, today)
    sizes = (len(whole), len(hashes), len(sketches))
    speaker = term_hash(name[0]) if name else 0
    header = np.array((*sizes, traits, speaker, written, first.toordinal(), last.toordinal()), HEADER)
    vector = np.round(whole * (127 / (np.abs(whole).max() or 1))).astype(np.int8)
    return b"".join(part.tobytes() for part in (header, vector, hashes, sketches))

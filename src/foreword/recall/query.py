"""Read a question or a turn once, for both Qdrant and the ranker."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Flag, auto

import numpy as np

from foreword.index.embedder import Embedder, Vectors, unit
from foreword.index.protocol import Lookup, Sparse
from foreword.index.signature import asks, term_hash, words_to_embed
from foreword.text.dates import Period, periods
from foreword.text.passages import without_stamp
from foreword.text.terms import terms

MAX_CHARS = 4000  # of a longer text, the start and the end are read
GIST = (320, 32)
EARLIER_GIST = (100, 10)
EARLIER_TURNS = 2
FRAMING_EMPHASIS = 0.2
FILLER_EMPHASIS = 0.25
NAME_EMPHASIS = 0.3  # in the dense lookup: keywords find names, and a name would drown the subject
MAX_FOLLOW_UP_TERMS = 3
FRAGMENT_CHARS = 10
MAX_TERMS = 40
MAX_PERIODS = 4

# People and machines are looked up apart, or long replies would crowd out what they reply to.
PEOPLE = (["role:user", "role:app", "role:agent"], 96)
MACHINES = (["role:assistant", "role:tool"], 16)
DOCUMENTS = (["role:document"], 24)
SHARED = (["role:document", "role:app"], 24)
DATED_HITS = 30
MAX_MONTHS = 36
TOLD_NEXT_MONTH = 21  # what happens after this day may be told of in the next month


class Intent(Flag):
    TIME = auto()
    AMOUNT = auto()
    NAME = auto()
    ADVICE = auto()
    REPLY = auto()  # what the assistant said


_CUES = {
    Intent.TIME: r"^when|\bhow long|\b(?:what|which|how many) (?:date|day|week|month|year)",
    Intent.AMOUNT: r"\bhow (?:many|much|long|old|often)\b",
    Intent.NAME: r"\b(?:where|who|which|name)\b",
    Intent.ADVICE: r"\b(?:should|suggest|recommend|(?:can|could) you|help me|how (?:do|can) i)\b",
    Intent.REPLY: r"\b(?:did|have) you\b|\byou (?:\w+ed|said|told|gave|wrote|found|sent)\b|\bthe assistant\b",
}
_POINTS_BACK = re.compile(
    r"^\W*(?:and|but|or|also|(?:what|how) about)\b"
    r"|\b(?:it|its|that|those|them|they|he|she|him|his|her|ones?|other|another|else|more|same)\b"
)
_PLEASANT_WORDS = """
    alright amazing appreciate awesome brilliant cool evening excellent fine good got great help
    helpful later lot lovely makes morning nice night noted perfect right see sense sounds sure
    understood wonderful danke gracias grazie merci obrigado спасибо 谢谢 ありがとう
"""
_PLEASANTRIES = frozenset(terms(_PLEASANT_WORDS))
# These frame a question, and its answer need not have them.
_FRAMING = frozenset(
    terms("another describe discuss kind mention one recently remind say sort talk tell thing type")
)


@dataclass(frozen=True, slots=True)
class Query:
    terms: list[int]  # distinct hashes; the next four have a row for each
    vectors: Vectors
    emphasis: Vectors
    literal: Vectors  # 1 where a similar term will not do: a code, a number, a pair from an unspaced script
    capitalised: Vectors
    filler: Vectors  # the sum of the other words' vectors
    periods: list[Period]
    intent: Intent
    small_talk: bool
    text: str
    at: datetime
    words: Vectors  # of its own words, in order

    def vector(self, weights: Vectors) -> Vectors:
        return unit(weights @ self.vectors + FILLER_EMPHASIS * self.filler)

    @property
    def dense(self) -> list[float]:
        return [*self.vector(self.emphasis * NAME_EMPHASIS**self.capitalised).tolist()]

    def lookups(
        self, extra: int, labels: Sequence[Sequence[str]], only: tuple[list[str], int] | None = None
    ) -> list[Lookup]:
        vectors = self.dense, Sparse(self.terms, self.emphasis.tolist())
        scopes = [PEOPLE, MACHINES, *([(self.months(), DATED_HITS)] if self.periods else [])]
        scopes = [only] if only else scopes
        return [
            Lookup(vector, hits + extra, [*labels, scope]) for scope, hits in scopes for vector in vectors
        ]

    def months(self) -> list[str]:
        months: set[int] = set()
        for first, last in self.periods:
            spills = last.day > TOLD_NEXT_MONTH
            months.update(range(first.year * 12 + first.month - 1, last.year * 12 + last.month + spills))
        return [f"month:{month // 12:04}-{month % 12 + 1:02}" for month in sorted(months)[-MAX_MONTHS:]]


def read_query(
    embedder: Embedder, text: str, earlier: Sequence[str], at: datetime, is_stored: bool = False
) -> Query:
    """`earlier` holds the turns before `text`, oldest first. Only a short follow-up is read through them."""
    text = without_stamp(_ends(text))
    lowered = text.lower()
    own = set(terms(text))
    small_talk = own <= _PLEASANTRIES and not (asks(text) or "more" in lowered)
    turns = earlier[-EARLIER_TURNS:] if not small_talk and _follows_up(lowered, own - _FRAMING) else []
    borrowed = [word for turn in turns for word in words_to_embed(_ends(turn), *EARLIER_GIST) if terms(word)]
    words = borrowed + words_to_embed(text, *GIST)

    embedded = (embedder.embed_stored if is_stored else embedder.embed)(words, query=True)
    vectors, filler = _term_vectors(words, embedded)
    # A gist may leave a code out, and nothing else would find it.
    vectors |= {term: np.zeros_like(filler) for term in own - set(vectors) if _is_code(term)}
    kept = sorted(vectors, key=lambda term: (not _is_code(term), -len(term), term))[:MAX_TERMS]
    names = terms(" ".join(word for word in words[1:] if word[0].isupper()))
    return Query(
        terms=list(map(term_hash, kept)),
        vectors=np.array([vectors[term] for term in kept], np.float32),
        emphasis=_emphasis(kept, own),
        literal=np.array(
            [_is_code(term) or (len(term) <= 2 and not term.isascii()) for term in kept], np.float32
        ),
        capitalised=np.array([term in names and term in own for term in kept], np.float32),
        filler=filler,
        periods=periods(text, at.date())[:MAX_PERIODS],
        intent=Intent(sum(intent.value for intent, cue in _CUES.items() if re.search(cue, lowered))),
        small_talk=small_talk or not (own or borrowed),
        text=text,
        at=at,
        words=embedded[len(borrowed) :],
    )


def _follows_up(text: str, subject: set[str]) -> bool:
    is_fragment = asks(text) and (not subject or len(text) <= FRAGMENT_CHARS)
    return len(subject) <= MAX_FOLLOW_UP_TERMS and (is_fragment or bool(_POINTS_BACK.search(text)))


def _term_vectors(words: Sequence[str], embedded: Vectors) -> tuple[dict[str, Vectors], Vectors]:
    """A vector for each term, and the sum of the words that are no term. Alone, that sum is the one term."""
    vectors: dict[str, Vectors] = {}
    filler = np.zeros(embedded.shape[1], np.float32)
    for word, vector in zip(words, embedded, strict=True):
        if found := terms(word):
            vectors.update((term, vector / len(found)) for term in found)
        else:
            filler += vector
    return vectors or {" ": filler}, filler


def _emphasis(kept: Sequence[str], own: set[str]) -> Vectors:
    """All that earlier turns lent weighs as much as one word, in case the subject has changed."""
    borrowed = 1 / max(len(set(kept) - own), 1) if own - _FRAMING else 1
    framing = np.array([FRAMING_EMPHASIS if term in _FRAMING else 1 for term in kept], np.float32)
    return framing * np.array([1 if term in own else borrowed for term in kept], np.float32)


def _ends(text: str) -> str:
    return text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS // 2]} {text[-MAX_CHARS // 2 :]}"


def _is_code(term: str) -> bool:
    return "#" in term or any(map(str.isdigit, term))

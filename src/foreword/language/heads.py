"""Small fitted heads over an embedding model's vectors, which say what kind of thing a text is."""

import io
import re
import zlib
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np

from foreword.index.embedder import Embedder, Vectors, unit
from foreword.index.signature import GIST, words_to_embed
from foreword.language.network import Network
from foreword.language.pairs import Subjects
from foreword.store.rows import Category

Passing = Literal["talk", "forget", "other", "temporary"]  # `other` is someone else's words, or fiction
Want = Literal["other", "tally", "agenda", "recap", "advice", "self"]
CATEGORIES: tuple[Category, ...] = get_args(Category)
LABELS: tuple[Category | Passing, ...] = (*CATEGORIES, *get_args(Passing))
WANTS: tuple[Want, ...] = get_args(Want)

WORD_BUCKETS = 2048
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+|\d+|[?？:\"$\n]")
_NETWORKS = ("category", "change", "want", "refusal", "forget", "link")


class Reading(NamedTuple):
    category: Category  # the likeliest of those that are worth keeping
    worth: float  # the chance that it is any of them
    change: float  # the chance that it reports a change or a correction
    foreign: float  # the chance that the words are someone else's, or hold for this chat only


@dataclass(frozen=True)
class Heads:
    category: Network
    change: Network
    want: Network
    refusal: Network
    forget: Network
    link: Network
    subjects: Subjects

    def to_bytes(self) -> bytes:
        parts = {name: getattr(self, name) for name in (*_NETWORKS, "subjects")}
        arrays = {
            f"{name}.{field}": array.astype(np.float16)
            for name, part in parts.items()
            for field, array in part._asdict().items()
        }
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @staticmethod
    def from_bytes(stored: bytes) -> "Heads":
        arrays = np.load(io.BytesIO(stored))

        def part(name: str, fields: tuple[str, ...]) -> list[Vectors]:
            return [arrays[f"{name}.{field}"].astype(np.float32) for field in fields]

        networks = {name: Network(*part(name, Network._fields)) for name in _NETWORKS}
        return Heads(**networks, subjects=Subjects(*part("subjects", Subjects._fields)))


@dataclass(frozen=True)
class Reader:
    """An embedding model with its heads. Safe to share between threads."""

    embedder: Embedder
    heads: Heads

    def read(self, text: str) -> Reading:
        features = text_features(self.embedder, text)
        chances = self.heads.category.chances(features)
        kept, named = chances[: len(CATEGORIES)], dict(zip(LABELS, chances.tolist(), strict=True))
        change = float(self.heads.change.chances(features)[1])
        foreign = named["other"] + named["temporary"]
        return Reading(CATEGORIES[kept.argmax()], float(kept.sum()), change, foreign)

    def skim(self, sentence: str, passage: str) -> float:
        """A rough worth that costs no embedding, from the vectors that its words have in the passage.

        It is 1 where those words cannot be told apart, as in a script with no spaces.
        """
        words, own = words_to_embed(passage, *GIST), words_to_embed(sentence, *GIST)
        start = len(words_to_embed(passage[: passage.find(sentence)], *GIST))
        if not own or words[start : start + len(own)] != own:
            return 1
        features = _features(sentence, self.embedder.embed_stored(words)[start : start + len(own)])
        return float(self.heads.category.chances(features)[: len(CATEGORIES)].sum())

    def forgets(self, text: str) -> float:
        """The chance that it asks the assistant to forget something. Two heads err less than either."""
        features = text_features(self.embedder, text)
        among_all = self.heads.category.chances(features)[LABELS.index("forget")]
        return float(among_all + self.heads.forget.chances(features)[1]) / 2

    def refuses(self, reply: str) -> float:
        """The chance that the assistant's reply declines what was asked."""
        return float(self.heads.refusal.chances(text_features(self.embedder, reply))[1])

    def wants(self, question: str, vectors: Vectors) -> dict[Want, float]:
        """`vectors` are those of the question's words, which a search has already computed."""
        return dict(zip(WANTS, self.heads.want.chances(_features(question, vectors)).tolist(), strict=True))


def text_features(embedder: Embedder, text: str) -> Vectors:
    return _features(text, embedder.embed_stored(words_to_embed(text, *GIST) or ["."]))


def _features(text: str, vectors: Vectors) -> Vectors:
    """The text's own vector comes first. It says little of tense and person, so the small words count too."""
    directions = unit(vectors)
    return np.concatenate(
        [unit(vectors.sum(axis=0)), unit(directions.sum(axis=0)), directions[0] / 2, _hashed_words(text)]
    )


def _hashed_words(text: str) -> Vectors:
    tokens = _TOKEN.findall(text[: GIST[0]].lower().replace("'", "").replace("’", ""))
    words = ["^", *("0" if token[0].isdigit() else token for token in tokens)]
    present = np.zeros(WORD_BUCKETS, np.float32)
    present[
        [zlib.crc32(gram.encode()) % WORD_BUCKETS for gram in (*words, *map(" ".join, pairwise(words)))]
    ] = 1
    return unit(present)

"""Run a sentence-embedding model with ONNX Runtime."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as onnx_errors
from tokenizers import Tokenizer

from foreword.errors import EmbeddingFailed
from foreword.index.model import prepare
from foreword.index.recent import Recent
from foreword.text.digests import digest

MAX_TOKENS = 254  # in one pass, which bounds its time and memory
RECENT_BYTES = 16 << 20

Vectors = NDArray[np.float32]

_ONNX_ERRORS = (
    onnx_errors.Fail,
    onnx_errors.InvalidArgument,
    onnx_errors.InvalidGraph,
    onnx_errors.InvalidProtobuf,
    onnx_errors.NoSuchFile,
    onnx_errors.NotImplemented,
    onnx_errors.RuntimeException,
)

# These share no subject, so their mean is what a model says about any text at all.
_UNRELATED = """
    The ferry leaves the harbour at dawn. | Could you rename this variable? | My knee hurts on the stairs. |
    Interest rates rose again in the autumn. | She tuned the violin before the concert. | Add salt and
    simmer. | Who won the chess final? | The printer is out of toner. | Glaciers carve deep valleys. | That
    sounds lovely! | We adopted a grey rabbit. | The court dismissed the appeal. | His passport expires
    soon. | I doubt it. | Copper conducts heat well. | How do I prune a pear tree? | The novel ends with a
    wedding. | Turn left here. | Our landlord fixed the roof. | Seven is a prime number. | They argued about
    the election. | Good night. | The server returned an error. | I bought woollen socks. | Saturn has many
    moons. | Your invoice is attached. | Grandfather tells long stories. | The striker missed a penalty. |
    Rome fell slowly. | It might snow later. | Students must bring a pencil. | Why is the engine rattling?
"""


class _Side(NamedTuple):
    """How a model reads queries, or passages."""

    opening: list[int]  # the marker that starts a text, and any prefix
    centre: Vectors


class Embedder:
    """A model from a folder or from the Hugging Face hub. Safe to share between threads."""

    def __init__(self, model: str) -> None:
        self.space, tokenizer_file, model_file, recipe = prepare(model)
        onnxruntime.disable_telemetry_events()  # for Windows, and for a program that imported it before us
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers bring their own threads
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        options.log_severity_level = 4
        try:
            tokenizer = Tokenizer.from_file(tokenizer_file)
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])
        except (OSError, ValueError, *_ONNX_ERRORS) as error:
            remedy = f": if {model_file} is damaged, delete it to have it made again" if recipe else ""
            raise EmbeddingFailed(
                f"the files of the embedding model {model} cannot be loaded{remedy}"
            ) from error
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        self._outputs = [tensor.name for tensor in self._session.get_outputs()][: None if recipe else 1]
        self._lowers = bool(recipe and recipe.do_lower_case)
        markers = self._tokenizer.encode("").ids
        self._closing = markers[-1:]
        prefixes = (recipe.query_prefix, recipe.passage_prefix) if recipe else ("", "")
        sides = {
            prefix: self._side(markers[:-1] + self._tokenize(prefix.strip())) for prefix in set(prefixes)
        }
        self._query, self._passage = (sides[prefix] for prefix in prefixes)
        taken = max(len(side.opening) for side in sides.values()) + len(self._closing)
        self._window = max(min(MAX_TOKENS, recipe.window - taken), 1) if recipe else MAX_TOKENS
        self.size = len(self._passage.centre)
        self._recent = Recent[Vectors](RECENT_BYTES, lambda vectors: vectors.nbytes + 100)

    def embed(self, words: Sequence[str], query: bool = False) -> Vectors:
        """One row for each word, read in the context of the others. The rows' sum stands for the whole text.

        Texts are never batched: a quantised model scales a batch as a whole, so they would affect each other.
        """
        opening, centre = self._query if query else self._passage
        tokens = [self._tokenize(word) for word in words]
        ids = list(chain.from_iterable(tokens))
        vectors = np.zeros((len(words), self.size), np.float32)
        if ids:
            passes = [
                self._run(opening, ids[at : at + self._window]) for at in range(0, len(ids), self._window)
            ]
            counts = np.array([len(word) for word in tokens])
            starts = (counts.cumsum() - counts)[counts > 0]
            vectors[counts > 0] = np.add.reduceat(np.concatenate(passes) - centre, starts)
        return vectors

    def embed_stored(self, words: Sequence[str], query: bool = False) -> Vectors:
        """For a stored text, which a context, indexing and extraction all read within moments."""
        side = self._query if query else self._passage
        key = digest(side.opening, *words)  # so that no text outlives its erasure here
        if (vectors := self._recent.get(key)) is None:
            vectors = self.embed(words, query=query)
            vectors.flags.writeable = False
            self._recent.keep(key, vectors)
        return vectors

    def _side(self, opening: list[int]) -> _Side:
        samples = [self._run(opening, self._tokenize(text)).mean(axis=0) for text in _UNRELATED.split("|")]
        return _Side(opening, np.mean(samples, axis=0))

    def _tokenize(self, word: str) -> list[int]:
        word = word.lower() if self._lowers else word
        return self._tokenizer.encode(word, add_special_tokens=False, encode_special_tokens=True).ids

    def _run(self, opening: list[int], tokens: list[int]) -> Vectors:
        ids = np.array([opening + tokens + self._closing], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        try:
            states, *pooled = self._session.run(self._outputs, {name: feed[name] for name in self._inputs})
            own: Vectors = states[0, len(opening) : len(opening) + len(tokens), :]
        except (KeyError, IndexError, *_ONNX_ERRORS) as error:
            raise EmbeddingFailed("the embedding model did not give a vector for each token") from error
        # Where the model pools in another way, the tokens are moved so that their mean is its vector.
        return own - own.mean(axis=0) + pooled[0][0] if pooled else own


def unit(vectors: Vectors) -> Vectors:
    """Scale each vector to length 1, leaving zero vectors as they are."""
    scaled: Vectors = vectors * (1 / (np.sqrt(np.vecdot(vectors, vectors)) + np.float32(1e-9)))[..., None]
    return scaled

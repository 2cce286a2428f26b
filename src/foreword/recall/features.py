"""Describe how each candidate relates to a query."""

from collections.abc import Sequence

import numpy as np

from foreword.index.embedder import Vectors
from foreword.recall.query import Query
from foreword.recall.signature import index_vectors


def features(query: Query, keys: Sequence[int], signatures: Sequence[bytes]) -> dict[str, Vectors]:
    vectors = [index_vectors(signature) for signature in signatures]
    wanted = set(query.terms)
    shared = [len(wanted.intersection(sparse.indices)) / max(len(wanted), 1) for _, sparse in vectors]
    return {
        "meaning": np.array([dense for dense, _ in vectors], np.float32) @ query.vector,
        "keywords": np.array(shared, np.float32),
        "base": np.ones(len(keys), np.float32),
    }

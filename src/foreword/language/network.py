"""A classifier with one small hidden layer, and how it is fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreword.index.embedder import Vectors

BATCH = 128
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.02


class Network(NamedTuple):
    hidden: Vectors
    hidden_bias: Vectors
    output: Vectors
    output_bias: Vectors

    def chances(self, features: Vectors) -> Vectors:
        """The probability of each class, for one row of features or for many."""
        return self._from_hidden(np.maximum(features @ self.hidden + self.hidden_bias, 0))

    def _from_hidden(self, hidden: Vectors) -> Vectors:
        logits = hidden @ self.output + self.output_bias
        odds: Vectors = np.exp(logits - logits.max(axis=-1, keepdims=True))
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds


def fit_network(
    features: Vectors, classes: Sequence[int], *, width: int, epochs: int, dropout: float = 0
) -> Network:
    """Adam on cross-entropy. It is seeded, so the same examples give the same network."""
    random, wanted = np.random.default_rng(0), np.array(classes, np.int64)
    count = int(wanted.max()) + 1
    network = Network(
        0.05 * random.standard_normal((features.shape[1], width), np.float32),
        np.zeros(width, np.float32),
        0.1 * random.standard_normal((width, count), np.float32),
        np.zeros(count, np.float32),
    )
    moments = [(np.zeros_like(weights), np.zeros_like(weights)) for weights in network]
    batches = [
        batch
        for _ in range(epochs)
        for batch in np.array_split(random.permutation(len(features)), len(features) // BATCH + 1)
    ]
    for step, batch in enumerate(batches):
        kept = random.random((len(batch), features.shape[1]), np.float32) >= dropout
        gradients = _gradients(network, features[batch] * kept / np.float32(1 - dropout), wanted[batch])
        rate = LEARNING_RATE * (1 - step / len(batches))
        for weights, gradient, (mean, square) in zip(network, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weights -= rate * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * weights)
    return network


def _gradients(network: Network, features: Vectors, wanted: NDArray[np.int64]) -> list[Vectors]:
    hidden = np.maximum(features @ network.hidden + network.hidden_bias, 0)
    error = network._from_hidden(hidden)
    error[np.arange(len(wanted)), wanted] -= 1
    error /= len(wanted)
    back = (error @ network.output.T) * (hidden > 0)
    return [features.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0)]

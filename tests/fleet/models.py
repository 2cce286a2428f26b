"""Other embedding models to change to, made without a download."""

import json

import numpy as np

from foreword.index.model import model_files
from foreword.settings import DEFAULT_MODEL


def _field(number, value):
    """One protobuf field: an integer, text or bytes."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    payload = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields):
    return b"".join(_field(number, value) for number, value in fields)


def lookup_model(folder, size):
    """An ONNX model that gives each token a fixed random vector, so that only shared words are alike."""
    tokenizer = json.loads(model_files(DEFAULT_MODEL)[0].read_bytes())
    table = np.random.default_rng(size).standard_normal((len(tokenizer["model"]["vocab"]), size), np.float32)
    float32, int64 = 1, 7

    def tensor(name, element):
        return _message((1, name), (2, _message((1, _message((1, element))))))

    graph = _message(
        (1, _message((1, "table"), (1, "input_ids"), (2, "states"), (4, "Gather"))),
        (2, "lookup"),
        (5, _message((1, len(table)), (1, size), (2, float32), (8, "table"), (9, table.tobytes()))),
        (11, tensor("input_ids", int64)),
        (12, tensor("states", float32)),
    )
    (folder / "model.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13)))))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)

"""Tiny seeded models as their makers save them, and a plain reading of the same weights to check against."""

import json
import math

import numpy as np
from safetensors.numpy import load_file, save_file

from foreword.index.model import model_files
from foreword.settings import DEFAULT_MODEL

LAYERS, HEADS, POSITIONS = 2, 4, 66
BERT = "attention.self.query attention.self.key attention.self.value attention.output.dense"
BERT += " intermediate.dense output.dense attention.output.LayerNorm output.LayerNorm"
MPNET = BERT.replace("self.query", "attn.q").replace("self.key", "attn.k").replace("self.value", "attn.v")
MPNET = MPNET.replace("attention.output.dense", "attention.attn.o").replace("attention.output", "attention")
DISTILBERT = "attention.q_lin attention.k_lin attention.v_lin attention.out_lin ffn.lin1 ffn.lin2"
DISTILBERT += " sa_layer_norm output_layer_norm"


def parts_of(family, layer):
    stack = "transformer" if family == "distilbert" else "encoder"
    parts = {"mpnet": MPNET, "distilbert": DISTILBERT}.get(family, BERT)
    return [f"{stack}.layer.{layer}.{part}" for part in parts.split()]


def write(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(content))


def checkpoint(folder, family="bert", width=32, **changes):
    random = np.random.default_rng(0)
    tokenizer = json.loads(model_files(DEFAULT_MODEL)[0].read_bytes())
    tokenizer["model"]["vocab"] = dict(list(tokenizer["model"]["vocab"].items())[:4000])
    tables = {"word_embeddings": 4000, "position_embeddings": POSITIONS}
    tables |= {} if family in ("mpnet", "distilbert") else {"token_type_embeddings": 2}
    weights = {f"embeddings.{name}.weight": random.normal(size=(n, width)) for name, n in tables.items()}
    norms = ["embeddings.LayerNorm"]
    for layer in range(LAYERS):
        names = parts_of(family, layer)
        norms += names[6:]
        for name, shape in zip(names[:6], [(width, width)] * 4 + [(72, width), (width, 72)], strict=True):
            weights[f"{name}.weight"] = random.normal(size=shape) / math.sqrt(shape[1])
            weights[f"{name}.bias"] = random.normal(size=shape[0]) / 4
    for name in norms:
        weights[f"{name}.weight"], weights[f"{name}.bias"] = random.normal([[1], [0]], 0.2, (2, width))
    if family == "mpnet":
        weights["encoder.relative_attention_bias.weight"] = random.normal(size=(32, HEADS)) * 3
    config = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "hidden_act": "gelu"}
    if family == "distilbert":
        config = {"n_layers": LAYERS, "n_heads": HEADS, "activation": "gelu"}
    write(
        folder, "config.json", {"model_type": family, "max_position_embeddings": POSITIONS} | config | changes
    )
    write(folder, "tokenizer.json", tokenizer)
    save_file(
        {name: array.astype(np.float32) for name, array in weights.items()}, folder / "model.safetensors"
    )
    return str(folder)


def bucket(query, key):
    distance = abs(key - query)
    far = min(8 + int(math.log2(max(distance, 8) / 8) * 2), 15)
    return (distance if distance < 8 else far) + 16 * (key > query)


def reference(folder, family, ids):
    """The last layer's states, in full precision."""
    weights, count = load_file(folder / "model.safetensors"), len(ids)

    def linear(states, name):
        return states @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(states, name):
        standard = (states - states.mean(axis=1, keepdims=True)) / states.std(axis=1, keepdims=True)
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    first = 2 if family in ("xlm-roberta", "mpnet") else 0
    states = weights["embeddings.word_embeddings.weight"][ids]
    states = states + weights["embeddings.position_embeddings.weight"][first : first + count]
    states = norm(
        states + weights.get("embeddings.token_type_embeddings.weight", [0])[0], "embeddings.LayerNorm"
    )
    buckets = np.array([[bucket(query, key) for key in range(count)] for query in range(count)])
    bias = weights.get("encoder.relative_attention_bias.weight", np.zeros((32, HEADS)))[buckets]
    for layer in range(LAYERS):
        *projections, mix, widen, narrow, middle, last = parts_of(family, layer)
        query, key, value = (linear(states, name).reshape(count, HEADS, -1) for name in projections)
        shares = np.exp(np.einsum("qhd,khd->qkh", query, key) / math.sqrt(key.shape[2]) + bias)
        attended = np.einsum("qkh,khd->qhd", shares / shares.sum(axis=1, keepdims=True), value)
        states = norm(states + linear(attended.reshape(count, -1), mix), middle)
        wide = linear(states, widen)
        states = norm(states + linear(wide * (1 + np.vectorize(math.erf)(wide / 2**0.5)) / 2, narrow), last)
    return states

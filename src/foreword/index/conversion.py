"""Build an 8-bit ONNX graph from the weights of a BERT-family model, with no PyTorch.

The graph reads one unpadded text. It gives `states`, a vector for each token, and `pooled`, the text's own
vector, if that is not simply their mean.
"""

from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import SafetensorError, safe_open

from foreword.errors import EmbeddingFailed
from foreword.index.recipe import Recipe

LEVELS = 127
# With the eighth bit, products overflow on a CPU that has AVX2 but not VNNI, and its vectors would differ.
SAFE_LEVELS = 63
BLOCK = 128
SMALL_WIDTH = 384  # larger models have a few huge values in their wide layers
MAX_DISTANCE = 128  # beyond which MPNet does not tell distances apart

_WORDS = "embeddings.word_embeddings.weight"
_TYPES = "embeddings.token_type_embeddings.weight"
# Where a layer keeps its query, key, value, attention output, first norm, two wide layers and second norm.
_BERT = """encoder.layer attention.self.query attention.self.key attention.self.value attention.output.dense
    attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"""
_LAYOUTS = {
    "distilbert": """transformer.layer attention.q_lin attention.k_lin attention.v_lin attention.out_lin
        sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm""",
    "mpnet": """encoder.layer attention.attn.q attention.attn.k attention.attn.v attention.attn.o
        attention.LayerNorm intermediate.dense output.dense output.LayerNorm""",
}
_RUNTIME = "com.microsoft"  # ONNX Runtime's own fused operators
_ACTIVATIONS = {"gelu": ("Gelu", _RUNTIME), "gelu_new": ("FastGelu", _RUNTIME), "relu": ("Relu", "")}

Array = NDArray[Any]


def convert(model: str, recipe: Recipe) -> bytes:
    """The same files always give the same bytes."""
    try:
        weights = {folder: _Weights(file) for folder, file in recipe.weight_files(model).items()}
        return _Builder(recipe, weights).build()
    except KeyError as error:
        raise EmbeddingFailed(f"the weights of the embedding model {model} lack {error}") from None
    except (SafetensorError, ValueError, TypeError, IndexError) as error:
        raise EmbeddingFailed(f"the weights of the embedding model {model} cannot be loaded") from error


class _Weights:
    """A checkpoint's tensors by their plain names: some put the family first, and old ones say gamma."""

    def __init__(self, path: Path) -> None:
        self._file = cast(Any, safe_open(path, "numpy"))
        names = self._file.keys()
        prefix = next((name.removesuffix(_WORDS) for name in names if name.endswith(_WORDS)), "")
        self.names = {
            name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): name
            for name in names
        }

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(self.names[name]), np.float32)


class _Builder:
    def __init__(self, recipe: Recipe, weights: dict[str, _Weights]) -> None:
        self.recipe, self.modules, self.weights = recipe, weights, weights[""]
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def build(self) -> bytes:
        length = self.node("Shape", "input_ids", start=1)
        states = self.embeddings(length)
        bias = self.distance_bias(length) if self.recipe.model_type == "mpnet" else ""
        for layer in range(self.recipe.layers):
            states = self.layer(states, layer, bias)
        outputs = {"states": self.dense(states)}
        if self.recipe.pooling_mode == "cls":
            outputs["pooled"] = self.dense(self.node("Gather", states, np.array([0]), axis=1))
        elif self.recipe.dense:
            outputs["pooled"] = self.dense(self.node("ReduceMean", states, axes=[1]))
        graph = helper.make_graph(
            [*self.nodes, *(helper.make_node("Identity", [made], [name]) for name, made in outputs.items())],
            "encoder",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None]) for name in outputs],
            self.constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(graph, ir_version=8, opset_imports=versions).SerializeToString())

    def node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        [output] = self.outputs(1, operator, *inputs, **attributes)
        return output

    def outputs(self, count: int, operator: str, *inputs: str | Array, **attributes: Any) -> list[str]:
        """Add a node. An input is an array, the name of an earlier output, or "" for none."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        made = [f"n{len(self.nodes)}.{number}" for number in range(count)]
        self.nodes.append(helper.make_node(operator, names, made, **attributes))
        return made

    def constant(self, array: Array) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def embeddings(self, length: str) -> str:
        table, scales = _quantised(self.weights[_WORDS], LEVELS)
        words = self.node("Cast", self.node("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        words = self.node("Mul", words, self.node("Gather", scales[:, None], "input_ids"))
        positions = self.weights["embeddings.position_embeddings.weight"][self.recipe.first_position :]
        if _TYPES in self.weights.names:
            positions = positions + self.weights[_TYPES][0]
        placed = self.node("Slice", positions[None], np.array([0]), length, np.array([1]))
        return self.add_and_norm(words, placed, "embeddings.LayerNorm")

    def distance_bias(self, length: str) -> str:
        """MPNet's bias on attention, by the distance between two tokens: exact when near, else by its log."""
        table = self.weights["encoder.relative_attention_bias.weight"]
        half, exact = len(table) // 2, len(table) // 4
        ahead = np.arange(self.recipe.window) - np.arange(self.recipe.window)[:, None]
        # Each edge is where the next bucket starts. The margin keeps a whole number from rounding up.
        edges = exact * (MAX_DISTANCE / exact) ** (np.arange(1, half - exact) / (half - exact)) - 1e-6
        buckets = np.minimum(abs(ahead), exact) + np.searchsorted(edges, abs(ahead)) + half * (ahead > 0)
        ends = self.node("Concat", length, length, axis=0)
        near = self.node("Slice", buckets[None].astype(np.int32), np.array([0, 0]), ends, np.array([1, 2]))
        return self.node("Transpose", self.node("Gather", table, near), perm=[0, 3, 1, 2])

    def layer(self, states: str, number: int, bias: str) -> str:
        layers, *parts = _LAYOUTS.get(self.recipe.model_type, _BERT).split()
        query, key, value, mix, norm, widen, narrow, last = (f"{layers}.{number}.{part}" for part in parts)
        projected = self.outputs(3, "Split", self.linear(states, query, key, value), axis=2)
        attended = self.node(
            "MultiHeadAttention", *projected, "", "", bias, num_heads=self.recipe.heads, domain=_RUNTIME
        )
        states = self.add_and_norm(self.linear(attended, mix), states, norm)
        activation, domain = _ACTIVATIONS[self.recipe.activation]
        wide = self.node(activation, self.linear(states, widen), domain=domain)
        is_large = len(self.weights[f"{narrow}.bias"]) > SMALL_WIDTH
        return self.add_and_norm((self.blockwise if is_large else self.linear)(wide, narrow), states, last)

    def linear(self, states: str, *names: str) -> str:
        """Several layers side by side."""
        weight, bias = (
            np.concatenate([self.weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")
        )
        levels, scales = _quantised(weight, SAFE_LEVELS)
        return self.node("DynamicQuantizeMatMul", states, levels.T, scales, "", bias, domain=_RUNTIME)

    def blockwise(self, states: str, name: str) -> str:
        """Half as fast as `linear`, but a huge value among its inputs blurs only its own block."""
        weight = self.weights[f"{name}.weight"]
        rows, columns = weight.shape
        levels, scales = _quantised(
            np.pad(weight, [(0, 0), (0, -columns % BLOCK)]).reshape(-1, BLOCK), LEVELS
        )
        unsigned = (levels.astype(np.int16) + 128).astype(np.uint8).reshape(rows, -1, BLOCK)
        inputs = (states, unsigned, scales.reshape(rows, -1), "", "", self.weights[f"{name}.bias"])
        layout = {"K": columns, "N": rows, "bits": 8, "block_size": BLOCK}
        return self.node("MatMulNBits", *inputs, **layout, accuracy_level=4, domain=_RUNTIME)

    def add_and_norm(self, first: str, second: str, norm: str) -> str:
        scale, shift = self.weights[f"{norm}.weight"], self.weights[f"{norm}.bias"]
        total = self.node("Add", first, second)
        return self.node("LayerNormalization", total, scale, shift, epsilon=self.recipe.layer_norm_eps)

    def dense(self, states: str) -> str:
        for folder, activation in self.recipe.dense.items():
            weights = self.modules[folder]
            states = self.node("MatMul", states, weights["linear.weight"].T)
            if "linear.bias" in weights.names:
                states = self.node("Add", states, weights["linear.bias"])
            states = self.node(activation, states)
        return states


def _quantised(rows: Array, levels: int) -> tuple[Array, Array]:
    """Whole numbers up to `levels`, and a scale for each row."""
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    scales = np.where(largest > 0, largest / np.float32(levels), np.float32(1))
    whole = np.empty(rows.shape, np.int8)
    for start in range(0, len(rows), 4096):  # a vocabulary is too large to copy lightly
        part = slice(start, start + 4096)
        whole[part] = np.rint(rows[part] / scales[part, None])
    return whole, scales

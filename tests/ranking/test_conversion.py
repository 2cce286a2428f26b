"""Models that ship only their weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from foreword.errors import EmbeddingFailed
from foreword.index.embedder import Embedder, unit
from foreword.index.model import prepare, space_of
from tests.ranking.checkpoints import checkpoint, reference, write

# Each word is one token. The first text is long enough to reach MPNet's coarser distances.
TEXTS = ["the river is near the old house " * 6, "she will play music " * 10 + "all day"]


@pytest.fixture(autouse=True)
def graphs(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets" / "foreword"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


def expected(folder, family="bert", prefix=""):
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
    tokenizer.padding = tokenizer.truncation = None
    compiled = tokenizer.compile()
    return [reference(folder, family, compiled.encode(prefix + text).ids) for text in TEXTS]


def embedded(folder, **options):
    embedder = Embedder(str(folder))
    return [embedder.embed(text.split(), **options) for text in TEXTS]


def likeness(ours, theirs):
    """Of the difference between the two texts, from which the centre drops out."""
    return (unit(ours[0] - ours[1]) * unit(theirs[0] - theirs[1])).sum(axis=-1).min()


def with_modules(folder, *kinds, **pooling):
    listed = [{"path": kind, "type": f"sentence_transformers.models.{kind}"} for kind in kinds]
    write(folder, "modules.json", listed)
    write(folder, "Pooling/config.json", {f"pooling_mode_{name}": on for name, on in pooling.items()})


@pytest.mark.parametrize(
    ("family", "width"), [("bert", 32), ("xlm-roberta", 32), ("distilbert", 32), ("mpnet", 32), ("bert", 400)]
)
def test_every_word_gets_the_vector_that_the_weights_define(folder, family, width):
    checkpoint(folder, family, width)
    assert likeness(embedded(folder), [states[1:-1] for states in expected(folder, family)]) > 0.997


def test_the_words_of_a_model_that_pools_in_its_own_way_add_up_to_its_vector(folder):
    checkpoint(folder)
    with_modules(folder, "Transformer", "Pooling", "Dense", "Normalize", cls_token=True, mean_tokens=False)
    write(folder, "Dense/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"})
    weight = np.random.default_rng(1).standard_normal((24, 32), np.float32) / 6
    save_file(
        {"linear.weight": weight, "linear.bias": weight[:, 0].copy()}, folder / "Dense/model.safetensors"
    )
    pooled = [np.tanh(weight @ states[0] + weight[:, 0]) for states in expected(folder)]
    assert likeness([vectors.sum(axis=0) for vectors in embedded(folder)], pooled) > 0.99


@pytest.mark.parametrize("stated_in", ["prompts", "card"])
def test_queries_and_passages_get_their_prefixes(folder, stated_in):
    plain = space_of(checkpoint(folder))
    if stated_in == "card":
        (folder / "README.md").write_text('Do I need to add the prefix "query: " and "passage: "? Yes.')
    else:
        prompts = {"query": "query: ", "document": "passage: "}
        write(folder, "config_sentence_transformers.json", {"prompts": prompts})
    assert space_of(str(folder)) != plain
    for query, prefix in [(True, "query: "), (False, "passage: ")]:
        theirs = [states[-43:-1] for states in expected(folder, prefix=prefix)]
        assert likeness(embedded(folder, query=query), theirs) > 0.997


def test_a_text_longer_than_the_models_positions_is_read_in_windows(folder):
    assert Embedder(checkpoint(folder, "mpnet")).embed(["river"] * 200).any(axis=1).all()


def test_older_names_of_tensors_give_the_same_graph(folder):
    graph = prepare(checkpoint(folder)).graph.read_bytes()
    renamed = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in load_file(folder / "model.safetensors").items()
    }
    save_file(renamed, folder / "model.safetensors")
    assert prepare(str(folder)).graph.read_bytes() == graph


def test_a_graph_is_built_once_and_named_after_its_source(folder, tmp_path, graphs):
    space = space_of(checkpoint(folder))
    assert not graphs.exists()
    with ThreadPoolExecutor() as threads:
        assert {each.space for each in threads.map(Embedder, [str(folder)] * 3)} == {space}
    built = (graphs / f"{space}.onnx").stat()
    assert Embedder(checkpoint(tmp_path / "copy")).space == space
    assert [file.stat().st_mtime_ns for file in graphs.glob("*.onnx")] == [built.st_mtime_ns]
    assert space_of(checkpoint(folder, hidden_act="relu")) != space
    assert space_of(checkpoint(folder, width=40)) != space


def drop_tensor(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["encoder.layer.1.output.dense.bias"]
    save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: checkpoint(folder, model_type="t5"), "not supported: model_type.*not 't5'"),
        (lambda folder: checkpoint(folder, position_embedding_type="alibi"), "not supported.*'alibi'"),
        (lambda folder: with_modules(folder, "Pooling", max_tokens=True), "not supported.*max_tokens"),
        (lambda folder: with_modules(folder, "LSTM"), "not supported: it has a LSTM module"),
        (lambda folder: (folder / "config.json").write_text("{"), "configuration .* cannot be read"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "weights .* cannot be loaded"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no .*model.safetensors"),
        (drop_tensor, "lack 'encoder.layer.1.output.dense.bias'"),
    ],
)
def test_what_cannot_be_converted_is_named_and_leaves_no_graph(folder, graphs, spoil, cause):
    checkpoint(folder)
    spoil(folder)
    with pytest.raises(EmbeddingFailed, match=cause):
        Embedder(str(folder))
    assert not list(graphs.glob("*.onnx"))


def test_a_cache_that_cannot_be_written_is_named(folder, graphs):
    checkpoint(folder)
    graphs.parent.write_text("a file")
    with pytest.raises(EmbeddingFailed, match="set HF_HOME"):
        Embedder(str(folder))

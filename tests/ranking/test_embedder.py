import shutil

import numpy as np
import pytest

from foreword.errors import EmbeddingFailed
from foreword.index.embedder import Embedder, unit
from foreword.index.model import model_files
from foreword.settings import DEFAULT_MODEL
from tests.harness import load_model_once


@pytest.fixture
def embedder():
    return load_model_once(DEFAULT_MODEL)


@pytest.fixture
def folder(embedder, tmp_path):
    for file in model_files(DEFAULT_MODEL):
        shutil.copy(file, tmp_path)
    return tmp_path


def test_related_texts_are_close_and_unrelated_ones_score_about_zero(embedder):
    texts = ["My dog sleeps all day", "The puppy naps a lot", "Quarterly tax is due"]
    dog, puppy, tax = (unit(embedder.embed(text.split()).sum(axis=0)) for text in texts)
    assert dog @ puppy > 0.4
    assert abs(dog @ tax) < 0.15


def test_words_past_the_models_window_still_get_vectors(embedder):
    vectors = embedder.embed(["lantern"] * 600 + ["\u200b"])
    assert np.abs(vectors).sum(axis=1).astype(bool).tolist() == [True] * 600 + [False]


def test_the_space_follows_the_content_not_the_name(embedder, folder):
    assert Embedder(str(folder)).space == embedder.space
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_bytes(tokenizer.read_bytes().replace(b'"lowercase": true', b'"lowercase": false'))
    assert Embedder(str(folder)).space != embedder.space


@pytest.mark.parametrize("name", ["tokenizer.json", "model_quantized.onnx"])
def test_a_damaged_or_missing_file_is_named_as_the_cause(folder, name):
    (folder / name).write_text("damaged")
    with pytest.raises(EmbeddingFailed, match="cannot be loaded"):
        Embedder(str(folder))
    (folder / name).unlink()
    with pytest.raises(EmbeddingFailed, match=f"has no .*{name}"):
        Embedder(str(folder))


def test_a_folder_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(EmbeddingFailed, match="give a folder that holds the model"):
        Embedder(str(tmp_path / "absent"))


def test_the_default_model_keeps_its_space(embedder):
    assert embedder.space == "da0e79933b9eafdb6f1a0e45"


def test_a_stored_text_is_embedded_once_while_it_is_recent(monkeypatch):
    monkeypatch.setattr("foreword.index.embedder.RECENT_BYTES", 5_000)  # room for two words' vectors
    embedder = Embedder(DEFAULT_MODEL)
    first = embedder.embed_stored(["quince", "jam"])
    assert embedder.embed_stored(["quince", "jam"]) is first
    assert (first == embedder.embed(["quince", "jam"])).all()
    embedder.embed_stored(["plum", "jam"])
    assert embedder.embed_stored(["quince", "jam"]) is not first

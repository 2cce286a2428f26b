"""Which embedding model a process uses, and the ONNX graph that runs it."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from foreword.errors import EmbeddingFailed
from foreword.index.model_source import ALIASES, cache_folder, file_digest, require
from foreword.index.recipe import WEIGHTS, Recipe, read_recipe
from foreword.settings import Settings
from foreword.store.database import Database
from foreword.store.spaces import own_space

GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
CONVERSION = 1  # part of a converted model's space, so raise it only if its vectors must change

log = logging.getLogger(__name__)


class Model(NamedTuple):
    space: str
    tokenizer: Path
    graph: Path
    recipe: Recipe | None  # of a model that has no graph of its own


def with_stored_model(settings: Settings, database: Database) -> Settings:
    """Unless the operator names a model, a store keeps the one that it has, whatever the default is now."""
    with database.read() as connection:
        own = None if "embedding_model" in settings.model_fields_set else own_space(connection)
    if own is None or own.model == settings.embedding_model:
        return settings
    try:
        model_files(own.model)
    except EmbeddingFailed:
        with suppress(EmbeddingFailed):
            if space_of(settings.embedding_model) == own.space:  # it was a copy of the default
                return settings
        raise
    return settings.model_copy(update={"embedding_model": own.model})


def model_files(model: str) -> tuple[Path, Path]:
    """The tokenizer, and the model's own graph or else its weights."""
    # The ranker and the heads of a model that has a short name were fitted to the graph built here.
    return require(model, ["tokenizer.json"]), require(
        model, [*(() if model in ALIASES else GRAPHS), WEIGHTS]
    )


def space_of(model: str) -> str:
    """Names the model's vector space, without building or loading the model."""
    return _locate(model).space


def prepare(model: str) -> Model:
    """Download the model and build its graph, as far as that is still to do."""
    located = _locate(model)
    if located.recipe and not located.graph.exists():
        try:
            _build(model, located.recipe, located.graph)
        except OSError as error:
            raise EmbeddingFailed(
                f"cannot keep the converted embedding model in {located.graph.parent} ({error.strerror}): "
                "set HF_HOME to a folder that can be written"
            ) from error
    return located


def _locate(model: str) -> Model:
    tokenizer, weights = model_files(model)
    if weights.name != WEIGHTS:
        return Model(file_digest(tokenizer) + file_digest(weights), tokenizer, weights, None)
    recipe = read_recipe(model)
    digests = map(file_digest, recipe.weight_files(model).values())
    source = f"{CONVERSION} {recipe.model_dump_json(exclude_defaults=True)} {' '.join(digests)}"
    space = file_digest(tokenizer) + hashlib.sha256(source.encode()).hexdigest()[:12]
    return Model(space, tokenizer, cache_folder() / f"{space}.onnx", recipe)


def _build(model: str, recipe: Recipe, graph: Path) -> None:
    """Of processes that start together, one builds. The file appears only once it is whole."""
    from foreword.index.conversion import convert  # slow to load, and needed once

    graph.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(graph.with_suffix(".lock")):
        if graph.exists():
            return
        log.info("converting the embedding model")
        built, partial = convert(model, recipe), graph.with_suffix(".partial")
        with partial.open("wb") as file:
            file.write(built)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(graph)

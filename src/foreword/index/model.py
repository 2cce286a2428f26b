"""Which embedding model a process uses, and where its files are."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from foreword.errors import EmbeddingFailed
from foreword.settings import Settings
from foreword.store.database import Database
from foreword.store.spaces import own_space

MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
# The commit that a bare name stands for. A later upload under that name would give other vectors.
REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}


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
    """The tokenizer and the ONNX file of a folder, or of NAME or NAME@REVISION on the Hugging Face hub."""
    find = _in_folder if Path(model).is_dir() else _on_hub
    return find(model, ["tokenizer.json"]), find(model, MODEL_FILES)


def space_of(model: str) -> str:
    """Names the model's vector space, without loading the model."""
    return "".join(map(_digest, model_files(model)))


def _in_folder(folder: str, names: Sequence[str]) -> Path:
    for name in names:
        if (Path(folder) / name).is_file():
            return Path(folder) / name
    raise EmbeddingFailed(f"the embedding model's folder {folder} has no {' or '.join(names)}")


def _on_hub(model: str, names: Sequence[str]) -> Path:
    """The first of `names` that the model has. The hub is asked only about what the cache does not know.

    A name is passed over only if the hub says that there is no such file, as the next gives other vectors.
    """
    # Imported here because it is slow to load, and a folder does not need it.
    from httpx2 import HTTPError
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    repository, _, asked = model.partition("@")
    revision = asked or REVISIONS.get(repository)
    for name in names:
        try:
            cached = try_to_load_from_cache(repository, name, revision=revision)
            if cached is None:
                cached = hf_hub_download(repository, name, revision=revision)
            if isinstance(cached, str):  # anything else is the cache's note that there is no such file
                return Path(cached)
        except RemoteEntryNotFoundError:
            continue
        except (OSError, ValueError, HTTPError) as error:
            raise EmbeddingFailed(
                f"cannot download {name} of the embedding model {model}: check the name and the network, "
                "or give a folder that holds the model"
            ) from error
    raise EmbeddingFailed(f"the embedding model {model} has no {' or '.join(names)}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]

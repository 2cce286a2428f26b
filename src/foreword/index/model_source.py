"""A model's files, in a folder or on the Hugging Face hub, and the cache of what is made from them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foreword.errors import EmbeddingFailed

MULTILINGUAL = "multilingual"
ALIASES = {MULTILINGUAL: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
# The commit that a bare name stands for. A later upload under that name would give other vectors.
REVISIONS = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


def find(model: str, name: str) -> Path | None:
    """A file of a folder, or of NAME or NAME@REVISION on the hub. None only if there is surely none."""
    if Path(model).is_dir():
        return path if (path := Path(model) / name).is_file() else None
    return _on_hub(model, name)


def require(model: str, names: Sequence[str]) -> Path:
    """The first of `names` that the model has."""
    for name in names:
        if path := find(model, name):
            return path
    raise EmbeddingFailed(f"the embedding model {model} has no {' or '.join(names)}")


def read_json(model: str, name: str) -> Any:
    """An empty object if the model has no such file."""
    return json.loads(path.read_bytes()) if (path := find(model, name)) else {}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def cache_folder() -> Path:
    """Beside the hub's downloads, so that whatever keeps or ships those keeps this too."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE) / "foreword"


def _on_hub(model: str, name: str) -> Path | None:
    """The hub is asked only about what the cache does not know."""
    from huggingface_hub.constants import HF_HUB_CACHE

    given, _, asked = model.partition("@")
    repository, revision = ALIASES.get(given, given), asked or REVISIONS.get(given)
    snapshots = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    if revision and (downloaded := snapshots / revision / name).is_file():
        return downloaded  # without the hub's client, which is slow to import

    from httpx2 import HTTPError
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    try:
        if (cached := try_to_load_from_cache(repository, name, revision=revision)) is not None:
            return Path(cached) if isinstance(cached, str) else None  # else the cache's note of its absence
        absent = cache_folder() / "absent" / hashlib.sha256(f"{model}/{name}".encode()).hexdigest()
        if absent.exists():
            return None
        try:
            return Path(hf_hub_download(repository, name, revision=revision))
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError:
            # A mirror's "not found" looks like an outage. Passing over a file that exists would give
            # other vectors, so the list of files decides.
            if name in list_repo_files(repository, revision=revision):
                raise
        absent.parent.mkdir(parents=True, exist_ok=True)
        absent.touch()
        return None
    except (OSError, ValueError, HTTPError) as error:
        raise EmbeddingFailed(
            f"cannot download {name} of the embedding model {model}: check the name and the network, "
            "or give a folder that holds the model"
        ) from error

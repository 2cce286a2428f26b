"""What a sentence model's configuration files say about running its weights."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from foreword.contracts.fields import describe_problems
from foreword.errors import EmbeddingFailed
from foreword.index.model_source import find, read_json, require

WEIGHTS = "model.safetensors"
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
# E5 models state their prefixes only on their card.
_CARD_PREFIXES = re.compile(r'prefix "(query: )" and "(passage: )"')


def _named(*names: str, **default: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **default)


class Recipe(BaseModel, frozen=True):
    """With the weights and the tokenizer, all that the vectors depend on."""

    model_type: Literal["bert", "roberta", "xlm-roberta", "camembert", "distilbert", "mpnet"]
    layers: int = _named("num_hidden_layers", "n_layers", gt=0)
    heads: int = _named("num_attention_heads", "n_heads", gt=0)
    activation: Literal["gelu", "gelu_new", "relu"] = _named("hidden_act", "activation")
    position_embedding_type: Literal["absolute"] = "absolute"
    layer_norm_eps: float = 1e-12
    max_position_embeddings: int = Field(ge=32)
    max_seq_length: int | None = Field(None, ge=32)
    do_lower_case: bool = False
    pooling_mode: Literal["mean", "cls"] = "mean"
    # The folders of the layers that follow the pooling, and their activations.
    dense: dict[str, Literal["Identity", "Tanh"]] = {}
    query_prefix: str = ""
    passage_prefix: str = ""

    @property
    def first_position(self) -> int:
        """RoBERTa and its kin count positions from after their padding token."""
        return 0 if self.model_type in ("bert", "distilbert") else 2

    @property
    def window(self) -> int:
        positions = self.max_position_embeddings - self.first_position
        return min(positions, self.max_seq_length or positions)

    def weight_files(self, model: str) -> dict[str, Path]:
        """By the folder that each is in."""
        return {folder: require(model, [(Path(folder) / WEIGHTS).as_posix()]) for folder in ["", *self.dense]}


def read_recipe(model: str) -> Recipe:
    require(model, ["config.json"])
    try:
        stated = read_json(model, "config.json") | read_json(model, "sentence_bert_config.json")
        return Recipe.model_validate(stated | _modules(model) | _prefixes(model))
    except ValidationError as error:
        first = error.errors()[0]
        given = f", not {first['input']!r}" if first["type"] == "literal_error" else ""
        problem = describe_problems([first]) + given
        raise EmbeddingFailed(f"the embedding model {model} is not supported: {problem}") from None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise EmbeddingFailed(f"the configuration of the embedding model {model} cannot be read") from error


def _modules(model: str) -> dict[str, Any]:
    """The steps after the transformer, as sentence-transformers lists them."""
    stated: dict[str, Any] = {"dense": {}}
    for module in read_json(model, "modules.json"):
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        if kind == "Pooling":
            options = read_json(model, f"{folder}/config.json")
            chosen = [_POOLINGS.get(name, name) for name in options if "_mode_" in name and options[name]]
            stated["pooling_mode"] = options.get("pooling_mode") or " and ".join(chosen) or "mean"
        elif kind == "Dense":
            activation = read_json(model, f"{folder}/config.json")["activation_function"]
            stated["dense"][folder] = activation.rpartition(".")[2]
        elif kind not in ("Transformer", "Normalize"):
            raise EmbeddingFailed(f"the embedding model {model} is not supported: it has a {kind} module")
    return stated


def _prefixes(model: str) -> dict[str, str]:
    prompts = read_json(model, "config_sentence_transformers.json").get("prompts") or {}
    query = prompts.get("query") or ""
    passage = prompts.get("document") or prompts.get("passage") or ""
    card = None if query or passage else find(model, "README.md")
    if card and (stated := _CARD_PREFIXES.search(card.read_text("utf-8", "replace"))):
        query, passage = stated.groups()
    return {"query_prefix": query, "passage_prefix": passage}

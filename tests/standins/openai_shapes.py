"""Checking JSON against the `openai` SDK's own description of a request, all the way down."""

from collections.abc import Iterable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from tests.standins.rules import Refused

# The SDK's types demand these, which the API has defaults for.
_DEFAULTED = {
    "FunctionToolParam": ("strict", "parameters"),
    "ResponseInputImageParam": ("detail",),
    "ResponseOutputMessageParam": ("id", "status", "type"),
    "ResponseOutputTextParam": ("annotations",),
}


def require(holds, problem):
    if not holds:
        raise Refused(problem)


def check(value, hint, path):
    """Raise Refused unless `value` is of the type `hint`."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Required, NotRequired, Annotated):
        check(value, arguments[0], path)
    elif origin in (Union, UnionType):
        _check_union(value, arguments, path)
    elif origin is Literal:
        require(value in arguments, f"Invalid value for '{path}'. Supported values are: {arguments}.")
    elif is_typeddict(hint):
        _check_object(value, hint, path)
    elif origin in (str, bool, int, float, NoneType):
        kinds = (int, float) if origin is float else (origin,)
        require(type(value) in kinds, f"Invalid type for '{path}': expected {origin.__name__}.")
    elif origin in (dict, Mapping):
        require(isinstance(value, dict), f"Invalid type for '{path}': expected an object.")
    elif origin in (list, Iterable) or "Sequence" in getattr(origin, "__name__", ""):
        require(isinstance(value, list), f"Invalid type for '{path}': expected an array.")
        for number, item in enumerate(value):
            check(item, arguments[0], f"{path}[{number}]")


@cache
def _fields(shape):
    hints = get_type_hints(shape, include_extras=True)
    required = {name for name, hint in hints.items() if get_origin(hint) is Required}
    tags = {name: hints[name] for name in ("type", "role") if name in hints}
    return hints, required - set(_DEFAULTED.get(shape.__name__, ())), tags


def _check_object(value, shape, path):
    require(isinstance(value, dict), f"Invalid type for '{path}': expected an object.")
    hints, required, _ = _fields(shape)
    for name in sorted(required - value.keys()):
        raise Refused(f"Missing required parameter: '{path}.{name}'.")
    for name, given in value.items():
        require(name in hints, f"Unknown parameter: '{path}.{name}'.")
        if given is not None or name in required:
            check(given, hints[name], f"{path}.{name}")


def _check_union(value, variants, path):
    complaints = []
    for variant in variants:
        try:
            if is_typeddict(variant) and isinstance(value, dict):
                for name, hint in _fields(variant)[2].items():
                    if name in value:
                        check(value[name], hint, f"{path}.{name}")
        except Refused:
            continue  # It is tagged as another variant, whose complaint will say more.
        try:
            return check(value, variant, path)
        except Refused as refused:
            complaints.append(str(refused))
    raise Refused(max(complaints, key=lambda text: text.count("["), default=f"Invalid value for '{path}'."))

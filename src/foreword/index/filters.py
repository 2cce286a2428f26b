"""A search's conditions on time and metadata. The index and the recheck read them the same way."""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson

from foreword.index.protocol import AT, Range
from foreword.store.rows import MemoryRow
from foreword.text.digests import digest

MAX_CHOICES = 200

_BOUNDS: dict[str, Callable[[float, float], bool]] = {
    "gte": operator.ge,
    "gt": operator.gt,
    "lte": operator.le,
    "lt": operator.lt,
}
_OPERATORS = {*_BOUNDS, "in"}
_KNOWN = "the operators are gte, gt, lte, lt and in, and all conditions must hold"
# Other products' operators. Taken for values, they would quietly match nothing.
_LOGICAL = {"and", "or", "not", "nor"}
_FOREIGN = {"eq", "ne", "neq", "nin", "not_in", "contains", "icontains", "like", "regex", "exists", "between"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, slots=True)
class Filter:
    labels: tuple[tuple[str, ...], ...] = ()  # a memory must have one of each group
    ranges: tuple[Range, ...] = ()

    def matches(self, memory: MemoryRow) -> bool:
        if not (self.labels or self.ranges):
            return True
        metadata = orjson.loads(memory.meta)
        labels, numbers = set(metadata_labels(metadata)), numbers_of(memory.at, metadata)
        return not any(map(labels.isdisjoint, self.labels)) and all(
            any(_is_within(number, bounds) for number in numbers.get(field, ()))
            for field, bounds in self.ranges
        )


NO_FILTER = Filter()


def read_filter(
    metadata: Mapping[str, Any], since: datetime | None = None, until: datetime | None = None
) -> Filter:
    """Raises `ValueError` for a condition that it does not understand."""
    if since and until and since > until:
        raise ValueError("since: must not be after until")
    labels, ranges = list[tuple[str, ...]](), list[Range]()
    for name, condition in metadata.items():
        if _is_logical(name, condition):
            raise ValueError(f"metadata: {name} is not supported: {_KNOWN}")
        if not isinstance(condition, dict) or not any(map(_is_operator, condition)):
            labels.append((_label(name, condition),))
            continue
        if unknown := sorted(condition.keys() - _OPERATORS):
            raise ValueError(f"metadata.{name[:40]}: {unknown[0][:40]} is not supported: {_KNOWN}")
        if "in" in condition:
            labels.append(_choices(name, condition["in"]))
        if bounds := {bound: value for bound, value in condition.items() if bound in _BOUNDS}:
            ranges.append(_range(name, bounds))
    if period := {bound: moment.timestamp() for bound, moment in (("gte", since), ("lte", until)) if moment}:
        ranges.append(Range(AT, period))
    return Filter(tuple(labels), tuple(ranges))


def metadata_labels(metadata: Mapping[str, Any]) -> list[str]:
    """One for each value, and one for each item of a list."""
    values = [(name, each) for name, value in metadata.items() for each in _with_items(value)]
    return list(dict.fromkeys(_label(name, value) for name, value in values))


def numbers_of(at: datetime, metadata: Mapping[str, Any]) -> dict[str, list[float]]:
    """What ranges are compared with, under names that reveal nothing."""
    numbers = {AT: [at.timestamp()]}
    for name, value in metadata.items():
        for field, number in filter(None, (_measure(name, each) for each in _with_items(value))):
            numbers.setdefault(field, []).append(number)
    return numbers


def _is_logical(name: str, condition: object) -> bool:
    """In lower case it may be a field's name, unless it holds conditions."""
    holds_conditions = any(isinstance(each, dict) for each in _with_items(condition))
    return name.removeprefix("$").lower() in _LOGICAL and (name not in _LOGICAL or holds_conditions)


def _is_operator(name: str) -> bool:
    return name.removeprefix("$").lower() in _OPERATORS | _FOREIGN | _LOGICAL


def _choices(name: str, values: object) -> tuple[str, ...]:
    if not isinstance(values, list) or not 0 < len(values) <= MAX_CHOICES:
        raise ValueError(f"metadata.{name[:40]}: in takes a list of 1 to {MAX_CHOICES} values")
    return tuple(_label(name, value) for value in values)


def _range(name: str, bounds: Mapping[str, object]) -> Range:
    measured = {bound: found for bound, value in bounds.items() if (found := _measure(name, value))}
    fields = {field for field, _ in measured.values()}
    if len(measured) < len(bounds) or len(fields) > 1:
        raise ValueError(f"metadata.{name[:40]}: a range takes either numbers or ISO 8601 times")
    return Range(fields.pop(), {bound: number for bound, (_, number) in measured.items()})


def _is_within(number: float, bounds: Mapping[str, float]) -> bool:
    return all(_BOUNDS[bound](number, limit) for bound, limit in bounds.items())


def _measure(name: str, value: object) -> tuple[str, float] | None:
    """A value's field in the index, and its number. Times have fields of their own."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"n{digest(name)}", float(value)
    if isinstance(value, str) and _DATE.match(value):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value)
            return f"t{digest(name)}", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _with_items(value: object) -> list[object]:
    return [value, *value] if isinstance(value, list) else [value]


def _label(name: str, value: object) -> str:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return f"meta:{digest(name, int(value) if is_whole else value)}"  # type: ignore[call-overload]

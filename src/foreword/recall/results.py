"""From ranked memories to a search's results: each comes after the latest word on it, or not at all."""

from collections.abc import Callable, Sequence
from typing import cast

import orjson

from foreword.contracts.replies import Result
from foreword.recall.latest import Links, Mark
from foreword.recall.recheck import Found
from foreword.store.keys import public_id
from foreword.store.memories import present
from foreword.store.rows import MemoryRow


def with_latest_words(
    found: Sequence[Found], links: Links, limit: int, room: int, cost: Callable[[MemoryRow], int]
) -> list[tuple[Found, Mark | None]]:
    """At most `limit` results within `room` tokens. What a result brings along takes its score."""
    entries = [links.entry(each.memory) for each in found]
    own = {entry.key: each for entry, each in zip(entries[::-1], found[::-1], strict=True)}
    chosen: dict[int, tuple[Found, Mark | None]] = {}
    for entry, each in zip(entries, found, strict=True):
        for memory, mark in links.group(entry):
            if memory.key in chosen:
                chosen[memory.key] = chosen[memory.key][0], chosen[memory.key][1] or mark
                continue
            if len(chosen) == limit or (tokens := cost(memory)) > room:
                break  # the latest word comes first, so what is cut off is older
            room -= tokens
            ranked = own.get(memory.key) or Found(memory, 0, False)
            folded = [*ranked.folded, ranked.memory] if ranked.memory.key != memory.key else ranked.folded
            chosen[memory.key] = Found(memory, each.score, ranked.outdated, folded, ranked.explain), mark
    return list(chosen.values())


def present_results(chosen: Sequence[tuple[Found, Mark | None]], links: Links) -> list[Result]:
    results = {}
    for found, mark in chosen:
        results[found.memory.key] = result = cast(Result, present(found.memory))
        result["score"] = round(found.score, 6)
        result["status"] = "outdated" if found.outdated else "current"
        for repeat in found.folded:
            if repeat.text == found.memory.text and repeat.sources != found.memory.sources:
                result["sources"] += [s for s in orjson.loads(repeat.sources) if s not in result["sources"]]
        if mark:
            result["mark"] = mark
        if later := links.later(found.memory.key):
            result["later"] = [public_id(row.key) for row in later]
        if found.explain is not None:
            result["explain"] = found.explain
    return list(results.values())

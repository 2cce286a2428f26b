"""Blocks that point at others: citations, the calls and results of server tools, and references to tools.

The API refuses a request in which one of them dangles, as it may once a turn is summarised or erased.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from foreword.providers.base import Json
from foreword.text.content import (
    SERVER_CALLS,
    Block,
    inner_blocks,
    server_call_of,
    text_block,
    without_last_thinking,
)

NO_TOOLS = "(The tools that were found are no longer offered.)"


def without_dangling(turns: list[Json], tools: Sequence[Json]) -> list[Json]:
    """The turns' own lists and blocks are changed, and nothing nested in them."""
    whole, names, sources = _whole_server_calls(turns), [tool.get("name") for tool in tools], _Sources()
    all_listed = not any(str(tool.get("type")).endswith("_toolset") for tool in tools)
    for turn in turns:
        kept = []
        for block in turn["content"]:
            if block["type"] in SERVER_CALLS and block.get("id") not in whole:
                continue
            if (served := server_call_of(block)) and served not in whole:
                if block["type"] != "tool_use":
                    continue
                del block["caller"]
            if block["type"] == "text":
                sources.check_citations(block)
            else:
                if all_listed:
                    _keep_offered_tools(block, names)
                sources.add(block)
            kept.append(block)
        turn["content"] = without_last_thinking(kept)
    return [turn for turn in turns if turn["content"]]


def _whole_server_calls(turns: list[Json]) -> list[object]:
    """Those that have their result or may yet get it. Only the client's results may come between."""
    answered: list[object] = []
    waiting: list[object] = []
    active: list[object] = []  # made, or calling a tool, in the assistant's latest turn
    for role, run in groupby(turns, itemgetter("role")):
        blocks = [block for turn in run for block in turn["content"]]
        if role == "user":
            only_results = all(block["type"] == "tool_result" for block in blocks)
            waiting, active = [id for id in waiting if only_results and id in active], []
            continue
        for block in blocks:
            served = server_call_of(block)
            active.append(served)
            if block["type"] in SERVER_CALLS:
                waiting.append(block.get("id"))
                active.append(block.get("id"))
            elif served in waiting and block.get("tool_use_id") == served:
                waiting.remove(served)
                answered.append(served)
    return answered + waiting


def _keep_offered_tools(block: Block, names: list[object]) -> None:
    def offered(blocks: list[Block]) -> list[Block]:
        return [b for b in blocks if b.get("type") != "tool_reference" or b.get("tool_name") in names]

    match block:
        case {"type": "tool_result", "content": [_, *_] as inner}:
            block["content"] = offered(list(inner)) or [text_block(NO_TOOLS)]
        case {"type": "tool_search_tool_result", "content": {"tool_references": list(found)}}:
            block["content"] = block["content"] | {"tool_references": offered(_objects(found))}


def _objects(values: object) -> list[Json]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []


class _Sources:
    """What a reply may cite, in the order in which the API numbers it."""

    def __init__(self) -> None:
        self._found: dict[str, list[Block]] = {"document": [], "search_result": [], "web_search_result": []}

    def add(self, block: Block) -> None:
        for each in _with_inner(block):
            self._found.get(each["type"], []).append(each)

    def check_citations(self, text: Block) -> None:
        if "citations" in text:
            # A reply's citation has a `file_id`, which a request's may not.
            standing = filter(self._stands, _objects(text["citations"]))
            text["citations"] = [{k: v for k, v in each.items() if k != "file_id"} for each in standing]
            if not text["citations"]:
                del text["citations"]

    def _stands(self, citation: Json) -> bool:
        match citation:
            case {"document_index": int(index)}:
                return any(_quotes(citation, each) for each in self._found["document"][index : index + 1])
            case {"search_result_index": int(index)}:
                cited = self._found["search_result"][index : index + 1]
                return any(each.get("source") == citation.get("source") for each in cited)
            case {"type": "web_search_result_location"}:
                return any(
                    each.get("url") == citation.get("url") for each in self._found["web_search_result"]
                )
        return False


def _quotes(citation: Json, document: Block) -> bool:
    match document, citation:
        case {"source": {"type": "text", "data": str(text)}}, {"cited_text": str(words)}:
            return words.strip() in text
    return citation.get("document_title") in (None, document.get("title"))


def _with_inner(block: Block) -> Iterator[Block]:
    yield block
    for inner in inner_blocks(block):
        yield from _with_inner(inner)

"""What the readers share: the parts of a message, and finding the turns that the user kept."""

import re
from collections.abc import Iterable, Iterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import orjson

from foreword.contracts.fields import MAX_MESSAGE_CHARS
from foreword.errors import Invalid
from foreword.text.content import text_block
from foreword.text.excerpts import excerpt
from foreword.transfer.files import Entry

Json = dict[str, Any]
MOST_CHARS = MAX_MESSAGE_CHARS // 2
SPOOL_BYTES = 8 * 2**20
UPLOADS_LEFT_OUT = "pictures, sound and uploaded files are not kept"
_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_TAG = "[a-z]+[-_][a-z_-]+"
_WRAPPED = re.compile(f"<{_TAG}[ >].*</{_TAG}>", re.DOTALL)


def document(text: str, title: str | None = None) -> Json:
    """Text in a user's turn that they did not write. It is searchable, and no fact comes from it."""
    source = {"type": "text", "media_type": "text/plain", "data": excerpt(text, MOST_CHARS)}
    return {"type": "document", "source": source} | ({"title": title} if title else {})


def users_block(text: str, by_agent: bool) -> Json:
    """Coding agents put their own notices in the user's turn, each wrapped whole in a tag."""
    return document(text) if by_agent or _WRAPPED.fullmatch(text) else text_block(text)


def call(id: str, name: str, arguments: object) -> Json:
    """A message that calls a tool. The APIs take fewer characters in a name than the applications do."""
    function = {"name": _NOT_IN_NAME.sub("_", name)[:64] or "tool", "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}


def result(id: str, output: object, is_error: bool = False) -> Json:
    block = {"type": "tool_result", "tool_use_id": id, "content": excerpt(text_of(output), MOST_CHARS)}
    return {"role": "user", "content": [block | ({"is_error": True} if is_error else {})]}


def text_of(output: object) -> str:
    """What a tool returned, less any pictures and PDFs."""
    match output:
        case None | {"type": "image" | "input_image" | "input_file"} | {"source": {"type": "base64"}}:
            return ""
        case str():
            return output
        case list():
            return "\n\n".join(filter(None, map(text_of, output)))
        case {"text": str(text), **rest}:
            return "\n".join(str(part) for part in (rest.get("title"), rest.get("url"), text) if part)
    return orjson.dumps(output).decode()


def branch(parents: Mapping[str, str | None], leaf: str | None, place: str) -> list[str]:
    """The messages from the first to `leaf`. Editing a message starts another branch beside it."""
    path: list[str] = []
    while leaf is not None and leaf in parents:
        path.append(leaf)
        leaf = parents[leaf]
        if len(path) > len(parents):
            raise Invalid(f"{place}: its messages follow one another in a circle")
    return path[::-1]


class Rewind(NamedTuple):
    """In a log of turns: only this many of those so far still stand."""

    kept: int


def standing(log: Iterable[Entry | Rewind]) -> Iterator[Entry]:
    """The turns that were not taken back. Only the log's end tells, so a long one waits on disk."""
    starts: list[int] = []
    problem = None
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        try:
            for step in log:
                if isinstance(step, Entry):
                    line = _line(step)
                    starts.append(spool.tell())
                    spool.write(line)
                elif step.kept < len(starts):
                    spool.truncate(spool.seek(starts[step.kept]))
                    del starts[step.kept :]
        except Invalid as error:
            problem = error  # the lines before a bad one are stored
        spool.seek(0)
        yield from (Entry(*orjson.loads(line)) for line in spool)
    if problem:
        raise problem


def _line(entry: Entry) -> bytes:
    try:
        return orjson.dumps(tuple(entry), option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:
        raise Invalid(f"{entry.place}: is nested too deep") from None

"""Marks: digests by which a turn is known when it comes back, whatever a client library did to it."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple

import orjson

from foreword.providers.base import Json
from foreword.providers.reading import essence
from foreword.text.content import Content, step_of, without_echoes

DISTINCTIVE_BYTES = 48  # a reply as long as this is unlikely to have been given twice by chance
_PRIME, _MULTIPLIER = 2**61 - 1, 0x1F3D_5B79_A2C4_E687  # marks are already random, so a polynomial will do


class Turn(NamedTuple):
    mark: int
    is_reply: bool
    message: Json
    is_distinctive: bool = False
    is_pointer: bool = False  # the client only pointed at a turn that is stored


class Marker:
    """Its digests are salted with one user's name and scope, so they find no turns outside those."""

    def __init__(self, tenant: str, user: str, scope: str | None = None) -> None:
        self.scope = scope
        self._salted = blake2b(orjson.dumps([tenant, user, *filter(None, [scope])]), digest_size=8)

    def of(self, data: bytes) -> int:
        digest = self._salted.copy()
        digest.update(data)
        return int.from_bytes(digest.digest(), signed=True)

    def turn(self, message: Json) -> Turn | None:
        """None for a turn that says nothing, such as a reply of only reasoning, which many clients drop."""
        is_reply, content = message["role"] == "assistant", without_echoes(message["content"])
        if not (gist := _gist_of_reply(content) if is_reply else _gist_of_request(content)):
            return None
        data = orjson.dumps([is_reply, gist], option=orjson.OPT_SORT_KEYS)
        return Turn(self.of(data), is_reply, message, len(data) >= DISTINCTIVE_BYTES)

    def turns(self, messages: Iterable[Json]) -> list[Turn]:
        return [turn for message in _with_results_joined(messages) if (turn := self.turn(message))]


def chains_of(turns: Iterable[Turn], chain: int = 0) -> list[int]:
    """For each turn, a digest of the history up to its end. `chain` is that of any earlier turns."""
    return [chain := (chain * _MULTIPLIER + turn.mark) % _PRIME for turn in turns]


def _with_results_joined(messages: Iterable[Json]) -> list[Json]:
    """The results of parallel calls are one message in one API, and several in the others."""
    joined: list[Json] = []
    follows_result = False
    for message in messages:
        content = message["content"]
        is_result = not isinstance(content, str) and step_of(message["role"], content) == "result"
        if is_result and follows_result:
            joined[-1]["content"].extend(message["content"])
        else:
            joined.append(message | {"content": list(message["content"])} if is_result else message)
        follows_result = is_result
    return joined


def _gist_of_request(content: Content) -> Sequence[object]:
    """Spaces inside a text count, since an edit may change nothing else."""
    if isinstance(content, str):
        return [text] if (text := content.strip()) else []
    return [block["text"].strip() if block["type"] == "text" else block for block in essence(content)]


def _gist_of_reply(content: Content) -> Sequence[object]:
    """Clients rebuild a reply from its stream: they join its texts, and drop what they cannot use."""
    if isinstance(content, str):
        text, calls = content, []
    else:
        text = "".join([b["text"] for b in content if b["type"] == "text"])
        calls = [[b["id"], b["name"], _plain(b["input"])] for b in content if b["type"] == "tool_use"]
    words = text.encode().translate(None, b" \t\r\n").decode()
    return [words, *calls] if words or calls else [b.get("id") or _plain(b) for b in essence(content)]


def _plain(value: object) -> object:
    """JSON as it is after any language has parsed it and written it again."""
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value

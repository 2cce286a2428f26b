"""Putting a reply together from its server-sent events, as the API would have sent it whole."""

from typing import Any

import orjson

from foreword.providers.base import Json


class Stream:
    """`feed` gives the reply with the chunk that completes it. A stream that breaks gives none."""

    def __init__(self) -> None:
        self._unended = bytearray()  # a line that a later chunk will end
        self._data: list[bytes] = []
        self._over = False

    def feed(self, chunk: bytes) -> Json | None:
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0], self._unended = bytes(self._unended) + lines[0], bytearray()
        self._unended += rest
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line.strip() and self._data and (reply := self._dispatch()):
                return reply
        return None

    def end(self) -> Json | None:
        """Some servers close a stream in good order without the event that says it is done."""
        return self.feed(b"\n\n") or self.feed(b"data: [DONE]\n\n")

    def _dispatch(self) -> Json | None:
        data, self._data = b"\n".join(self._data).strip(), []
        if self._over or not data:
            return None
        try:
            reply = self._done() if data == b"[DONE]" else self._take(orjson.loads(data))
        except (ValueError, LookupError, TypeError, AttributeError):  # not a stream of this API
            self._over = True
            return None
        self._over |= reply is not None
        return reply

    def _take(self, event: Json) -> Json | None:
        raise NotImplementedError

    def _done(self) -> Json | None:
        return None


class _Pieces(list[str]):
    """A text as it arrives. Adding to a string instead would copy all of it for each piece."""


def _joined(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _joined(inner) for name, inner in value.items()}
    if isinstance(value, _Pieces):
        return "".join(value)
    return [_joined(inner) for inner in value] if isinstance(value, list) else value


def _extend(whole: Json, name: str, piece: str) -> None:
    if not isinstance(whole.get(name), _Pieces):
        whole[name] = _Pieces([whole.get(name) or ""])
    whole[name].append(piece)


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class MessagesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}

    def _take(self, event: Json) -> Json | None:
        match event["type"]:
            case "message_start":
                self._message = event["message"]
                self._blocks = dict(enumerate(self._message.get("content") or []))
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                self._grow(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                usage = (self._message.get("usage") or {}) | _given(event.get("usage") or {})
                self._message |= event["delta"] | {"usage": usage}
            case "message_stop":
                return self._message | {"content": [self._whole(block) for block in self._blocks.values()]}
            case "error":
                self._over = True
        return None

    @staticmethod
    def _grow(block: Json, delta: Json) -> None:
        if delta.pop("type") == "citations_delta":
            block["citations"] = [*(block.get("citations") or []), delta["citation"]]
            return
        for name, piece in _given(delta).items():
            if isinstance(piece, str):
                _extend(block, name, piece)
            else:
                block[name] = piece

    @staticmethod
    def _whole(growing: Json) -> Json:
        block: Json = _joined(growing)
        if arguments := block.pop("partial_json", None):
            block["input"] = orjson.loads(arguments)
        return block


class ChatStream(Stream):
    """Of several choices, the first."""

    _WHOLE = ("role", "id", "type", "name")  # some servers repeat these in every chunk

    def __init__(self) -> None:
        super().__init__()
        self._completion: Json = {}
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: list[Json] = []
        self._by_index: dict[object, Json] = {}
        self._finish_reason: str | None = None

    def _take(self, event: Json) -> None:
        self._over = bool(event.get("error"))
        self._completion |= _given(event)
        for choice in event.get("choices") or []:
            if not choice.get("index"):
                delta = choice.get("delta") or {}
                for call in delta.pop("tool_calls", None) or []:
                    self._grow(self._call_for(call), call)
                self._grow(self._message, delta)
                self._finish_reason = choice.get("finish_reason") or self._finish_reason

    def _call_for(self, delta: Json) -> Json:
        """Some servers give every call the same index, or none, and tell them apart by their ids."""
        call = self._by_index.get(index := delta.pop("index", None))
        if call is None or (delta.get("id") and call.get("id") not in (None, delta["id"])):
            self._calls.append(call := {})
            self._by_index[index] = call
        return call

    def _grow(self, whole: Json, delta: Json) -> None:
        for name, piece in _given(delta).items():
            if isinstance(piece, dict):
                whole[name] = whole.get(name) or {}
                self._grow(whole[name], piece)
            elif isinstance(piece, list):
                whole.setdefault(name, []).extend(piece)
            elif isinstance(piece, str) and name not in self._WHOLE:
                _extend(whole, name, piece)
            elif piece != "":
                whole[name] = piece

    def _done(self) -> Json | None:
        if self._finish_reason is None:
            return None
        message = _joined(self._message | ({"tool_calls": self._calls} if self._calls else {}))
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        return self._completion | {"object": "chat.completion", "choices": [choice]}


class ResponsesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []

    def _take(self, event: Json) -> Json | None:
        match event["type"]:
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                response: Json = event["response"]
                return response | {"output": response.get("output") or self._items}
        return None

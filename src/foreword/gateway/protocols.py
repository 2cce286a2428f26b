"""Where each API keeps the conversation in its requests and replies. The formats are in `providers`."""

from typing import Any, NamedTuple

from foreword.contracts.formats import Format
from foreword.errors import NotFound
from foreword.gateway.streams import ChatStream, MessagesStream, ResponsesStream, Stream
from foreword.providers.base import Json
from foreword.providers.reading import read_messages
from foreword.text.content import NATIVE, Content, blocks_of

_BOUND_THINKING = ("thinking", "redacted_thinking")  # refused after any prefix but the one it followed


class Sent(NamedTuple):
    messages: list[Json]  # as they would be stored, without system messages
    system: list[Json]
    prefill: Json | None = None  # the start of the reply, which the model is to complete
    follows: str | None = None  # the id of the reply that the messages come after


def unbound(content: Content) -> Content:
    """Without the thinking that only one prompt can hold."""
    return content if isinstance(content, str) else [b for b in content if b["type"] not in _BOUND_THINKING]


class Protocol:
    format: Format
    stream: type[Stream]

    def read(self, body: Json) -> Sent:
        return self._read(body["messages"], None)

    def _read(self, entries: list[Any], system: Content | None) -> Sent:
        """A system message that comes later joins the others, since a session replays none."""
        sent = Sent([], list(blocks_of(system or [])))
        for message in read_messages(entries, self.format):
            if message["role"] == "system":
                sent.system.extend(blocks_of(message["content"]))
            else:
                kept = {"role": message["role"], "content": message["content"]}
                sent.messages.append(kept | {"name": message["name"]} if message.get("name") else kept)
        return sent

    def ask_for_history(self, body: Json) -> Json | None:
        """For a request that leaves its history out: an error's details that have the client send it all."""
        return None

    def with_prompt(self, body: Json, prompt: Json, sent: Sent) -> Json:
        return body | prompt

    def without_memory(self, body: Json) -> Json:
        """The body to send if no prompt can be assembled. It is the same object if nothing need change."""
        return body

    def replies(self, whole: Json, prefill: Json | None) -> list[Json]:
        """The messages to store. The first has the usage."""
        return read_messages([whole], self.format)

    def ids(self, whole: Json) -> list[str]:
        """Those by which a later request may point at this reply."""
        return []

    def references(self, message: Json) -> list[str]:
        """The ids by which a message points at a reply, in place of holding it."""
        return []


class Messages(Protocol):
    format, stream = "anthropic", MessagesStream

    def read(self, body: Json) -> Sent:
        if body.get("compaction"):
            raise NotFound("compaction: summarises the client's own history")
        *earlier, last = body["messages"]
        if last["role"] == "assistant" and all(b["type"] == "text" for b in blocks_of(last["content"])):
            return self._read(earlier, body.get("system"))._replace(prefill=last)
        return self._read(body["messages"], body.get("system"))

    def ask_for_history(self, body: Json) -> Json | None:
        match body:
            case {"thread": {"type": "continue"}}:
                return {"error_code": "thread_not_found"}
        return None

    def with_prompt(self, body: Json, prompt: Json, sent: Sent) -> Json:
        # The prompt uses all the breakpoints that a request may have, and no thread would be continued.
        ours = ("system", "cache_control", "thread")
        kept = {name: value for name, value in body.items() if name not in ours}
        turns = prompt["messages"] + ([sent.prefill] if sent.prefill else [])
        return kept | {name: value for name, value in prompt.items() if value} | {"messages": turns}

    def without_memory(self, body: Json) -> Json:
        try:
            turns = [turn | {"content": unbound(turn["content"])} for turn in body["messages"]]
        except (LookupError, TypeError):  # the upstream will say what is wrong with it
            return body
        return body if turns == body["messages"] else body | {"messages": [t for t in turns if t["content"]]}

    def replies(self, whole: Json, prefill: Json | None) -> list[Json]:
        begun = blocks_of(prefill["content"]) if prefill else []
        content = [] if whole.get("stop_reason") == "refusal" else begun + whole["content"]
        return super().replies(whole | {"content": content}, None)


class ChatCompletions(Protocol):
    format, stream = "openai-chat", ChatStream


class Responses(Protocol):
    format, stream = "openai-responses", ResponsesStream

    def read(self, body: Json) -> Sent:
        if body.get("conversation"):
            raise NotFound("conversation: only the upstream has its turns")
        given = body.get("input") or []
        entries = [{"role": "user", "content": given}] if isinstance(given, str) else given
        follows = body.get("previous_response_id")
        return self._read(entries, body.get("instructions"))._replace(follows=follows and str(follows))

    def with_prompt(self, body: Json, prompt: Json, sent: Sent) -> Json:
        return {name: value for name, value in body.items() if name != "previous_response_id"} | prompt

    def replies(self, whole: Json, prefill: Json | None) -> list[Json]:
        output = whole["output"] if whole.get("status") in (None, "completed", "incomplete") else []
        if whole.get("store") is False:  # then reasoning can be sent back only with its content
            output = [item for item in output if item["type"] != "reasoning" or item.get("encrypted_content")]
        return super().replies(whole | {"output": output}, None)

    def ids(self, whole: Json) -> list[str]:
        return [str(each["id"]) for each in (whole, *whole["output"]) if each.get("id")]

    def references(self, message: Json) -> list[str]:
        items = (
            b[NATIVE].get(self.format, {})
            for b in blocks_of(message["content"])
            if b["type"] == "native_item"
        )
        return [str(item.get("id")) for item in items if item.get("type") == "item_reference"]


PROTOCOLS = {
    ("anthropic", "v1/messages"): Messages(),
    ("openai", "chat/completions"): ChatCompletions(),
    ("openai", "responses"): Responses(),
}

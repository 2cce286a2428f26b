"""Transcripts: a message a line, or a conversation a line, in Anthropic's format or OpenAI's."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError

from foreword.contracts.fields import MessageMetadata
from foreword.contracts.formats import is_item
from foreword.errors import Invalid
from foreword.providers.reading import BadEntry, read_messages
from foreword.transfer.files import Entry, objects_in
from foreword.transfer.times import Times

_SPOKEN = {"role", "name", "content", "tool_calls", "tool_call_id", "function_call", "refusal", "audio"}
_READ = {*_SPOKEN, "user_id", "session_id", "scope", "id", "at"}
# What the two APIs and OpenAI's training files put beside a message.
_ENVELOPE = {"type", "model", "stop_reason", "stop_sequence", "usage", "annotations", "weight"}
TIME_FIELDS = (
    "at",
    "timestamp",
    "created_at",
    "create_time",
    "created",
    "sent_at",
    "datetime",
    "date",
    "time",
)
_OTHER_TIMES = {*TIME_FIELDS, "createdat"}
_ROLES = dict.fromkeys(("ai", "bot", "model", "gpt", "chatgpt", "claude", "bard", "bing"), "assistant")
_ROLES["human"] = "user"
_METADATA = TypeAdapter(MessageMetadata)


@dataclass
class Transcript:
    """Reads one file's lines as messages with `user_id`, `session_id` and `id`. It checks no content."""

    user: str | None = None
    session: str | None = None
    times: Times = field(default_factory=Times)
    notes: set[str] = field(default_factory=set)  # on what else was left out
    ignored: set[str] = field(default_factory=set)  # fields that Foreword has no place for
    _so_far: dict[tuple[str, str], str] = field(default_factory=dict)

    def for_next_file(self) -> "Transcript":
        return replace(self, _so_far={})

    def messages(self, entry: Entry) -> Iterator[Entry]:
        place, line = entry
        if "messages" not in line:
            yield self._message(entry)
            return
        listed = list(objects_in(line["messages"], place, "message"))
        session = line.get("session_id") or self.session
        session = session or f"conversation-{short_digest(*(_essence(message) for _, message in listed))}"
        shared = {"user_id": line.get("user_id"), "session_id": session, "at": line.get("at")}
        shared["scope"] = line.get("scope")
        if line.get("system"):
            yield self._message(Entry(place, shared | {"role": "system", "content": line["system"]}))
        for where, message in listed:
            yield self._message(Entry(where, shared | message))

    def _message(self, entry: Entry) -> Entry:
        place, line = entry = _of_item(entry) if is_item(entry.value) else entry
        message = {name: value for name, value in line.items() if name in _READ and value is not None}
        message |= _own_fields(line)
        for name in line.keys() - _READ - _ENVELOPE - message.keys():
            if name.lower() in _OTHER_TIMES and "at" not in message:
                raise Invalid(f"{place}: {name}: a message's time must be called `at`, or it would be lost")
            self.ignored.add(name)
        if "role" in message:
            message["role"] = role_of(message["role"])
        if self.times.zone and "at" in message:
            message["at"] = self.times.read(message["at"], f"{place}: at")
        user = message["user_id"] = identify(entry, "user_id", self.user)
        session = message["session_id"] = identify(entry, "session_id", self.session)
        if message.get("name") == "":
            del message["name"]
        if message.get("id", "") == "":
            # From all the session's lines so far: a repeat gets the same ids, and a second "ok" another.
            message["id"] = short_digest(self._so_far.get((user, session)), _essence(message))
        self._so_far[user, session] = message["id"] = identify(Entry(place, message), "id", None)
        return Entry(place, message)


def _own_fields(line: dict[str, Any]) -> dict[str, Any]:
    """Other programs use these two names too, so they are kept only where they mean what they do here."""
    kept: dict[str, Any] = {}
    if line.get("author") == "agent" and role_of(line.get("role")) == "user":
        kept["author"] = "agent"
    with suppress(ValidationError):
        kept["metadata"] = _METADATA.validate_python(line.get("metadata"))
    return kept


def _of_item(entry: Entry) -> Entry:
    """An item of OpenAI's Responses API, as a message."""
    place, line = entry
    placing = {name: line[name] for name in ("user_id", "session_id", "scope", *_OTHER_TIMES) if name in line}
    try:
        [message] = read_messages([{name: line[name] for name in line if name not in placing}])
    except BadEntry as bad:
        raise Invalid(f"{place}: {bad.problem}") from None
    return Entry(place, placing | message)


def role_of(written: Any) -> Any:
    if not isinstance(written, str):
        return written  # the service names it
    return _ROLES.get(role := written.strip().lower(), role)


def identify(entry: Entry, name: str, default: str | None) -> str:
    """An id as text. Databases often export them as whole numbers."""
    value = entry.value.get(name)
    if value is None or value == "":
        if default is None:
            raise Invalid(
                f"{entry.place}: {name}: is missing: add it, or import with --{name.removesuffix('_id')}"
            )
        return default
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if type(value) not in (str, int):
        raise Invalid(f"{entry.place}: {name}: must be text or a whole number")
    return str(value)


def _essence(message: dict[str, Any]) -> dict[str, Any]:
    """What identifies a message, however the file spells it."""
    essence = {name: message[name] for name in message.keys() & _SPOKEN if message[name]}
    if "role" in essence:
        essence["role"] = role_of(essence["role"])
    with suppress(KeyError, TypeError, ValueError, OverflowError):  # the service names a bad time
        essence["at"] = datetime.fromisoformat(message["at"]).timestamp()
    return essence


def short_digest(*parts: Any) -> str:
    try:
        return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:20]
    except orjson.JSONEncodeError:  # nested too deep to store, which the service will say
        return "unreadable"

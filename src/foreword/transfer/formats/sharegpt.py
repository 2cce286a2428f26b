"""ShareGPT's format, as data sets and training tools write it: `conversations` of `from` and `value`."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import orjson

from foreword.errors import Invalid
from foreword.transfer.files import Entry, objects_in
from foreword.transfer.formats.turns import Json, call, result
from foreword.transfer.transcripts import TIME_FIELDS, Transcript, identify, role_of, short_digest

_LISTS = ("conversations", "conversation")
_CALLS, _RESULTS = ("function_call", "tool_call"), ("observation", "function_response", "function", "tool")


def is_sharegpt(value: Json) -> bool:
    return any(isinstance(value.get(field), list) for field in _LISTS)


def lines(entry: Entry, transcript: Transcript) -> Iterator[Entry]:
    value = entry.value
    listed = next(value[field] for field in _LISTS if isinstance(value.get(field), list))
    at = _time(entry, transcript)
    unanswered: deque[str] = deque()
    turns = (
        [Entry(entry.place, {"role": "system", "content": value["system"]})] if value.get("system") else []
    )
    for number, given in enumerate(objects_in(listed, entry.place, "message"), 1):
        at = _time(given, transcript) or at
        turns += [Entry(given.place, turn | {"at": at}) for turn in _turns(given, number, unanswered)]
    # Ids such as 0 repeat from file to file, so the opening is a part of the session's name.
    id = identify(entry, "id", "")
    read = [turn for _, turn in turns]
    opening = [turn for turn in read if turn["role"] != "system"][:1]
    name = f"{id[:200]}-{short_digest(opening)}" if id else f"conversation-{short_digest(read)}"
    session = value.get("session_id") or transcript.session or name
    for place, turn in turns:
        yield Entry(place, turn | {"user_id": value.get("user_id"), "session_id": session})


def _time(entry: Entry, transcript: Transcript) -> str | None:
    field = next((field for field in TIME_FIELDS if entry.value.get(field)), "at")
    return transcript.times.read(entry.value.get(field), f"{entry.place}: {field}")


def _turns(entry: Entry, number: int, unanswered: deque[str]) -> Iterator[Json]:
    place, given = entry
    if "from" not in given and "role" not in given:
        raise Invalid(f"{place}: from: is missing")
    if not given.keys() & {"value", "content", "text", "tool_calls"}:
        raise Invalid(f"{place}: value: is missing")
    role = role_of(given.get("from", given.get("role")))
    content = given.get("value", given.get("content", given.get("text")))
    if role in _CALLS:
        unanswered.clear()
        for position, (name, arguments) in enumerate(_calls(content)):
            unanswered.append(id := f"call_{number}_{position}")
            yield call(id, name, arguments)
    elif role in _RESULTS:
        id = given.get("tool_call_id") or (unanswered.popleft() if unanswered else f"call_{number}")
        yield result(id, content)
    elif content or given.get("tool_calls"):
        yield {"role": role, "content": content, "tool_calls": given.get("tool_calls")}


def _calls(written: object) -> Iterator[tuple[str, object]]:
    """One call or several. Models do write broken ones, which are kept as they are."""
    if isinstance(written, str):
        with suppress(orjson.JSONDecodeError):
            written = orjson.loads(written)
    for each in written if isinstance(written, list) else [written]:
        if isinstance(each, dict) and isinstance(each.get("name"), str):
            yield each["name"], each.get("arguments", each.get("parameters"))
        else:
            yield "tool", each

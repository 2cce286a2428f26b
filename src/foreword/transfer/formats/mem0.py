"""Mem0's memories: from `get_all`, from the hosted platform's pages, and from its migration file."""

from collections.abc import Iterator
from datetime import date, timedelta

from foreword.errors import Invalid
from foreword.transfer.files import Entry, objects_in
from foreword.transfer.formats.turns import Json
from foreword.transfer.transcripts import Transcript, identify, role_of

MIGRATION_KIND = "mem0_oss_qdrant_export"
_LABELS = ("agent_id", "app_id", "run_id", "session_id", "actor_id", "role", "attributed_to", "categories")
_PREFIXED = ("id", "updated_at", "replaced_by")


def is_mem0(value: Json) -> bool:
    return (
        value.get("kind") == MIGRATION_KIND
        or ("role" not in value and "results" in value)
        or ("memory" in value and "content" not in value)
    )


def memories(entry: Entry, transcript: Transcript) -> Iterator[Entry]:
    place, value = entry
    listed = value if "memory" in value else value.get("results", value.get("records"))
    for found in objects_in(listed, place, "memory"):
        yield _memory(found, transcript)


def _memory(entry: Entry, transcript: Transcript) -> Entry:
    place, given = entry
    payload = given.get("source_payload")  # only there does a migration say whose it is
    if isinstance(payload, dict):
        given = {name: payload.get(name) for name in _LABELS} | {k: v for k, v in given.items() if v}
    metadata = given.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise Invalid(f"{place}: metadata: must be an object")
    if not isinstance(given.get("memory"), str) or not given["memory"].strip():
        raise Invalid(f"{place}: memory: must be text, and not blank")
    labels = {name: given[name] for name in _LABELS if given.get(name)}
    labels |= {f"mem0_{name}": given[name] for name in _PREFIXED if given.get(name)}
    at = given.get("created_at") or given.get("updated_at") or None
    speakers = [fields.get(name) for fields in (given, metadata) for name in ("role", "attributed_to")]
    scope = str(given["agent_id"]) if given.get("agent_id") else None
    memory = {
        "type": "new_memory",
        "user_id": identify(entry, "user_id", transcript.user),
        "origin": f"mem0:{given.get('id') or str(at) + (scope or '')}",
        "scope": scope,
        "text": given["memory"],
        # The assistant's words must not become the user's standing preferences.
        "kind": "episodic" if "assistant" in map(role_of, speakers) else None,
        "at": transcript.times.read(at, f"{place}: created_at"),
        "expires_at": _day_after(given.get("expiration_date") or metadata.get("expiration_date"), place),
        "outdated": bool(given.get("replaced_by")),
        "metadata": labels | metadata,
    }
    return Entry(place, memory)


def _day_after(last_day: object, place: str) -> str | None:
    """Mem0 shows a memory until its expiration date has ended, in UTC."""
    if not last_day:
        return None
    try:
        return f"{date.fromisoformat(str(last_day)[:10]) + timedelta(days=1)}T00:00:00Z"
    except (ValueError, OverflowError):
        raise Invalid(f"{place}: expiration_date: must be a date such as 2030-12-31") from None

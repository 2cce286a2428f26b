"""A Messages request as the model reads it: one run of blocks, ordered tools, system, messages."""

import hashlib
import json
from typing import NamedTuple


class Part(NamedTuple):
    place: str  # "tools", "system", or the role of a message followed by " turn"
    block: dict
    path: str


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def parts(request):
    """Message boundaries leave no trace here, which is how adjacent turns of one role merge."""
    found = [Part("tools", tool, f"tools.{i}") for i, tool in enumerate(request.get("tools") or [])]
    system = as_blocks(request.get("system") or [])
    found += [Part("system", block, f"system.{i}") for i, block in enumerate(system)]
    for i, message in enumerate(request["messages"]):
        for j, block in enumerate(as_blocks(message["content"])):
            found.append(Part(f"{message['role']} turn", block, f"messages.{i}.content.{j}"))
    return found


def inner_blocks(block):
    holds_blocks = block.get("type") in ("tool_result", "search_result")
    return as_blocks(block.get("content") or []) if holds_blocks else []


def is_thinking(block):
    return block.get("type") in ("thinking", "redacted_thinking")


def breakpoints(request, found):
    """(index into `found`, TTL) for each cache_control, in order."""
    marks = [
        (index, block["cache_control"].get("ttl", "5m"))
        for index, part in enumerate(found)
        for block in (*inner_blocks(part.block), part.block)
        if block.get("cache_control")
    ]
    cacheable = [index for index, part in enumerate(found) if not is_thinking(part.block)]
    if request.get("cache_control") and cacheable:
        marks.append((cacheable[-1], request["cache_control"].get("ttl", "5m")))
    return marks


def digest(*values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def extend(prefix, part):
    """The digest of the prompt whose digest was `prefix`, one block longer."""
    return digest(prefix, part.place, _canonical(part.block))


def _canonical(block):
    """The order of a block's fields is not part of the prompt. The order within a tool's input is."""
    fields = {name: value for name, value in block.items() if value is not None and name != "cache_control"}
    if inner := inner_blocks(block):
        fields["content"] = [_canonical(child) for child in inner]
    if isinstance(fields.get("source"), dict):
        fields["source"] = sorted(fields["source"].items())
    return sorted(fields.items())

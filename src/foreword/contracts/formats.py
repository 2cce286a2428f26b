"""The wire formats of the models' APIs, and how to tell their pieces apart."""

from collections.abc import Mapping
from typing import Any, Literal

Format = Literal["anthropic", "openai-chat", "openai-responses"]

_ITEM_ENDINGS = ("_call", "_output", "_approval_request", "_approval_response")
_OTHER_ITEMS = ("item_reference", "mcp_list_tools", "program")


def is_item(entry: Mapping[str, Any]) -> bool:
    """Whether this is an item of the Responses API other than a message. Like a block, it has no role."""
    kind = entry.get("type")
    if not isinstance(kind, str) or "role" in entry:
        return False
    return kind.endswith(_ITEM_ENDINGS) or kind in _OTHER_ITEMS or (kind == "reasoning" and "id" in entry)

"""The tools for a model. They open the cached prefix, so a change here costs every session its cache."""

from typing import Any


def _tool(
    name: str, description: str, required: list[str], /, **properties: dict[str, Any]
) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "input_schema": schema}


MEMORY_TOOLS = [
    _tool(
        "memory_search",
        "Search what is remembered about this user and your earlier conversations, when the prompt lacks it.",
        ["query"],
        query={"type": "string", "description": "What to look for. Name people, things and dates."},
    ),
    _tool(
        "memory_read_around",
        "Read the turns before and after a result of memory_search.",
        ["memory_id"],
        memory_id={"type": "string"},
        turns={"type": "integer", "description": "How many on each side, from 1 to 10. The default is 2."},
    ),
    _tool(
        "memory_graph",
        "Follow the recorded relations of a person, place or thing.",
        ["entity"],
        entity={"type": "string", "description": "Its name."},
        hops={"type": "integer", "description": "How far to go, from 1 to 4. The default is 2."},
    ),
]
RESULT_TOOL = _tool(
    "memory_read_result",
    "Read a tool result of this conversation that was left out or cut short, a page at a time.",
    ["result"],
    result={"type": "string", "description": "Its number, as given in its place or in the summary."},
    offset={"type": "integer", "description": "The character to start at. The default is 0."},
    find={"type": "string", "description": "Start at the next line that holds exactly this text."},
)
SKILL_TOOL = _tool(
    "skill_read",
    "Read a skill's instructions, or one of its files.",
    ["name"],
    name={"type": "string"},
    path={"type": "string", "description": "A file that the skill lists. Leave it out for the instructions."},
)

# An MCP host builds its own prompts, so it asks for the pinned block, and has no transcript to extract from.
PROFILE_TOOL = _tool(
    "memory_profile", "Read this user's profile, standing preferences and current state.", []
)
PROPOSE_TOOL = _tool(
    "memory_propose",
    "Propose something to remember about this user. A person reviews it before it is used.",
    ["text"],
    text={"type": "string", "description": "One lasting fact or preference that the user stated."},
)
REMEMBER_TOOL = _tool(
    "memory_remember",
    "Remember something for later conversations with this user. It is marked as your note, not their word.",
    ["text"],
    text={"type": "string", "description": "One thing, in a sentence that makes sense alone."},
)
FORGET_TOOL = _tool(
    "memory_forget",
    "Delete a memory for good. Use it when the user asks you to, or when a note of your own is wrong.",
    ["memory_id"],
    memory_id={"type": "string", "description": "From a result of memory_search."},
)
HOST_INSTRUCTIONS = (
    f"Long-term memory about the user. Call {PROFILE_TOOL['name']} when a conversation starts, "
    "and search when they refer to something that it lacks."
)

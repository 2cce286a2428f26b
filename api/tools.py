"""The read-only tools that a prompt offers the model."""

from fastapi import APIRouter, Response

from foreword.api.access import Reader
from foreword.contracts.replies import ToolResult
from foreword.prompt import tools

router = APIRouter(tags=["agents"])


@router.post("/tools", response_model=ToolResult)
def answer_tool(caller: Reader, body: tools.ToolCall) -> Response:
    """The content of a `tool_result`. A mistake in `name` or `input` is a result with `is_error`."""
    return caller.answer(tools.answer_tool, body)

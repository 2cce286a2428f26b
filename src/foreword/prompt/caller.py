"""What the caller brings to a prompt: its format, system text, tools and model, and the tenant's skills."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from foreword.contracts.fields import Collections, Id, Request, Scopes, Storable, Tokens
from foreword.contracts.formats import Format
from foreword.contracts.tools import MEMORY_TOOLS, RESULT_TOOL, SKILL_TOOL
from foreword.errors import Invalid
from foreword.ingest.shapes import CheckedContent
from foreword.prompt.draft import Draft
from foreword.prompt.turns import replayable
from foreword.providers import PROVIDERS
from foreword.providers.parts import read_content
from foreword.skills.disclosure import disclose
from foreword.store.lines import caller_line
from foreword.text.content import Content, blocks_of, text_block


def _as_blocks(system: object) -> Content | None:
    return read_content(system, "system", None)


def _only_text(system: Content) -> Content:
    if any(block["type"] != "text" for block in blocks_of(system)):
        raise ValueError("may hold only text blocks")
    return system


class ContextRequest(Request):
    adds_tools: ClassVar[bool] = True  # whether skills may bring the tool that reads them
    user_id: Id
    session_id: Id
    format: Format = Field("anthropic", description="The API whose arguments `request` holds.")
    system: Annotated[CheckedContent, BeforeValidator(_as_blocks), AfterValidator(_only_text)] | None = None
    tools: Annotated[list[dict[str, Any]], Field(max_length=1_000), Storable] | None = None
    model: Id | None = None
    scopes: Scopes = Field(default=[], description="To draw on besides the session's own.")
    budget_tokens: Tokens | None = Field(None, description="A ceiling on memory, pinned and recalled.")
    memory_tools: bool = Field(False, description="Add the read-only tools over memory and past results.")
    collections: Collections = Field(default_factory=list, description="To pin and recall from, too.")
    preview: bool = Field(False, description="For evaluation: the session does not move, and nothing is use.")


def settle_caller(draft: Draft, request: ContextRequest) -> None:
    layout, loader = draft.layout, draft.loader

    def line(value: list[dict[str, Any]]) -> int | None:
        return loader.add(caller_line(draft.session.id, value)) if value else None

    if draft.previous is None:  # a session keeps the skills that it began with
        skills = disclose(loader.connection, loader.user, request.adds_tools)
        layout.skills = line([text_block(skills.text)] if skills.text else [])
        layout.skill_versions, layout.skill_tool = skills.versions, skills.needs_tool
    system = PROVIDERS[request.format].readable(
        replayable(request.system or ""), reply=False, reasoning=False
    )
    caller = (
        line(system),
        line(_tools(request, layout.skill_tool and request.adds_tools)),
        request.model,
        request.format,
    )
    if caller != (layout.system, layout.tools, layout.model, layout.format):
        layout.system, layout.tools, layout.model, layout.format = caller
        draft.rebuild("caller")
    layout.result_tool = request.memory_tools


def _tools(request: ContextRequest, skill_tool: bool) -> list[dict[str, Any]]:
    tools = [
        {name: value for name, value in tool.items() if name != "cache_control"}
        for tool in request.tools or []
    ]
    ours = [*MEMORY_TOOLS, RESULT_TOOL] * request.memory_tools + [SKILL_TOOL] * skill_tool
    for tool in ours:
        if any(PROVIDERS["anthropic"].tool(own).get("name") == tool["name"] for own in tools):
            raise Invalid(f"tools: the name {tool['name']} is taken by one of Foreword's tools")
    return [PROVIDERS[request.format].tool(tool) for tool in tools + ours]

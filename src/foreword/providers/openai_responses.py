"""OpenAI's Responses API. Every request carries its whole input, so nothing need be stored upstream."""

from itertools import groupby

from foreword.providers.base import Json, Prompt
from foreword.providers.openai_base import OpenAI, call_id, called, result_blocks, url_of
from foreword.text.content import Block, said

_FUNCTION_CALLS = ("function_call", "custom_tool_call")


class OpenAIResponses(OpenAI):
    format = "openai-responses"

    def function_tool(self, function: Json) -> Json:
        return {"type": "function", **function, "strict": function.get("strict", False)}

    def attachment(self, block: Block) -> Json | None:
        url = url_of(block)
        if url and block["type"] == "image":
            return {"type": "input_image", "image_url": url, "detail": "auto", **self.native(block)}
        if url and block["type"] == "document":
            inline = {"filename": block.get("title") or "file.pdf", "file_data": url}
            return {"type": "input_file", **(inline if url.startswith("data:") else {"file_url": url})}
        return None

    def readable(self, blocks: list[Block], *, reply: bool, reasoning: bool) -> list[Block]:
        # An item that has an id is refused without the reasoning that led to it, and a tool's needs its id.
        needed = any(b["type"] == "native_item" or self._is_built_in(b) for b in blocks if self.native(b))
        return super().readable(blocks, reply=reply, reasoning=reasoning or needed)

    def request(self, prompt: Prompt) -> Json:
        blocks = [block for turn in prompt.turns for block in turn["content"]]
        # A built-in tool's call needs an output of its own shape. One that was erased or never came has none.
        answered = {b["tool_use_id"] for b in blocks if b["type"] == "tool_result" and self.native(b)}
        kinds = {
            block["id"]: self.native(block).get("type", "function_call")
            if block["id"] in answered or not self._is_built_in(block)
            else "function_call"
            for block in blocks
            if block["type"] == "tool_use"
        }
        items = []
        for turn in prompt.turns:
            write = self._assistant if turn["role"] == "assistant" else self._user
            items += write(turn["content"], kinds)
        instructions = "\n\n".join(block["text"] for block in prompt.system)
        request = {"instructions": instructions, "input": _without_dangling(items), "tools": prompt.tools}
        return {name: value for name, value in request.items() if value}

    def _is_built_in(self, block: Block) -> bool:
        """Whether this calls one of OpenAI's tools that the client runs, such as the shell."""
        return (
            block["type"] == "tool_use"
            and self.native(block).get("type", "function_call") not in _FUNCTION_CALLS
        )

    def _user(self, blocks: list[Block], kinds: dict[str, str]) -> list[Json]:
        items = []
        for is_part, run in groupby(
            blocks, lambda block: block["type"] not in ("tool_result", "native_item")
        ):
            if is_part:
                items.append({"type": "message", "role": "user", "content": list(map(self._part, run))})
            else:
                items += [
                    self._output(b, kinds) if b["type"] == "tool_result" else self.native(b) for b in run
                ]
        return items

    def _part(self, block: Block) -> Json:
        if block["type"] == "text":
            return {"type": "input_text", "text": block["text"]}
        return self.attachment(block) or self.native(block)

    def _output(self, result: Block, kinds: dict[str, str]) -> Json:
        id, inner = result["tool_use_id"], result_blocks(result)
        if kinds[id] not in _FUNCTION_CALLS:
            native = self.native(result)
            return native | {"call_id" if "call_id" in native else "id": call_id(id)}
        output = said(inner) if all(b["type"] == "text" for b in inner) else list(map(self._part, inner))
        return {"type": f"{kinds[id]}_output", "call_id": call_id(id), "output": output}

    def _assistant(self, blocks: list[Block], kinds: dict[str, str]) -> list[Json]:
        reasoned = any(block["type"] == "native_reasoning" for block in blocks)
        items: list[Json] = []
        for block in blocks:
            native = self.native(block)
            fields = {name: value for name, value in native.items() if reasoned or name != "id"}
            if block["type"] == "text":
                _add_text(items, block["text"], fields)
            elif block["type"] != "tool_use":
                items += [native] if block["type"] != "native_part" else []
            elif (kind := kinds[block["id"]]) not in _FUNCTION_CALLS:
                items.append(native | block["input"] | {"call_id": call_id(block["id"])})
            else:
                call = {
                    "type": kind,
                    "call_id": call_id(block["id"]),
                    **called(block, custom=kind != "function_call"),
                }
                items.append(call if self._is_built_in(block) else call | fields)
        return items


def _add_text(items: list[Json], text: str, fields: Json) -> None:
    """Parts of one message share its id, which may appear only once."""
    if "id" not in fields:
        items.append({"type": "message", "role": "assistant", "content": text, **fields})
        return
    if not items or items[-1].get("id") != fields["id"]:
        items.append({"type": "message", "role": "assistant", "status": "completed", "content": [], **fields})
    items[-1]["content"].append({"type": "output_text", "text": text, "annotations": []})


def _without_dangling(items: list[Json]) -> list[Json]:
    """Without what answers an approval request or a program that has left the prompt."""
    kept, earlier = [], []
    for item in items:
        match item:
            case {"type": "mcp_approval_response", "approval_request_id": id} if id not in earlier:
                continue
            case {"type": "program_output", "call_id": id} if id not in earlier:
                continue
            case {"caller": {"caller_id": id}} if id not in earlier:
                item = {name: value for name, value in item.items() if name != "caller"}
            case {"type": "mcp_approval_request", "id": id} | {"type": "program", "call_id": id}:
                earlier.append(id)
        kept.append(item)
    return kept

"""OpenAI's Chat Completions API, and the many servers that speak it."""

from itertools import groupby
from operator import itemgetter

from foreword.providers.base import Json, Prompt
from foreword.providers.openai_base import OpenAI, call_id, called, result_blocks, url_of
from foreword.text.content import Block, said, text_block

ATTACHED_BELOW = "[The attachments follow in the user's turn.]"


class OpenAIChat(OpenAI):
    format = "openai-chat"

    def function_tool(self, function: Json) -> Json:
        return {"type": "function", "function": function}

    def attachment(self, block: Block) -> Json | None:
        url = url_of(block)
        if url and block["type"] == "image":
            return {"type": "image_url", "image_url": {"url": url, **self.native(block)}}
        if url and block["type"] == "document" and url.startswith("data:"):
            return {"type": "file", "file": {"filename": block.get("title") or "file.pdf", "file_data": url}}
        return None

    def request(self, prompt: Prompt) -> Json:
        system = "\n\n".join(block["text"] for block in prompt.system)
        messages: list[Json] = [{"role": "system", "content": system}] if system else []
        for role, run in groupby(prompt.turns, itemgetter("role")):
            contents = [turn["content"] for turn in run]
            if role == "assistant":  # as one message, since results must follow their calls at once
                messages.append(self._assistant(contents))
            else:
                messages += [message for blocks in contents for message in self._user(blocks)]
        return {"messages": messages, **({"tools": prompt.tools} if prompt.tools else {})}

    def _user(self, blocks: list[Block]) -> list[Json]:
        messages: list[Json] = []
        rest = []
        for block in blocks:
            if block["type"] != "tool_result":
                rest.append(block)
                continue
            inner = result_blocks(block)
            if attached := [each for each in inner if each["type"] != "text"]:  # a tool message is only text
                inner = [*inner, text_block(ATTACHED_BELOW)]
                rest += attached
            messages.append(
                {"role": "tool", "tool_call_id": call_id(block["tool_use_id"]), "content": said(inner)}
            )
        if rest:
            parts = [self._part(block) for block in rest]
            only_text = len(parts) == 1 and rest[0]["type"] == "text"
            messages.append({"role": "user", "content": rest[0]["text"] if only_text else parts})
        return messages

    def _part(self, block: Block) -> Json:
        if block["type"] == "text":
            return text_block(block["text"])
        return self.attachment(block) or self.native(block)

    def _assistant(self, contents: list[list[Block]]) -> Json:
        texts = ("".join(b["text"] for b in blocks if b["type"] == "text") for blocks in contents)
        message: Json = {"role": "assistant", "content": "\n\n".join(filter(None, texts))}
        for block in (block for blocks in contents for block in blocks):
            if block["type"] == "tool_use":
                kind = self.native(block).get("type", "function")
                call = {
                    "id": call_id(block["id"]),
                    "type": kind,
                    kind: called(block, custom=kind == "custom"),
                }
                message.setdefault("tool_calls", []).append(call | self.native(block))
                message["content"] = message["content"] or None
            elif block["type"] == "native_reasoning":
                message |= self.native(block)
        return message

"""An application on each API's real SDK, which keeps its own history and sends all of it each turn."""

import json
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import NamedTuple

import anthropic
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState
from sqlalchemy import select

from foreword.store.tables import messages, sessions, users
from foreword.text.content import spoken
from tests.harness import KEY, Service
from tests.standins.anthropic import MODEL as CLAUDE
from tests.standins.anthropic import MessagesStandIn
from tests.standins.openai import MODEL as GPT
from tests.standins.openai import OpenAIStandIn
from tests.standins.server import API_KEY

SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}


class Running(NamedTuple):
    service: Service
    claude: MessagesStandIn
    gpt: OpenAIStandIn

    def upstream(self, protocol):
        return self.claude if protocol == "anthropic" else self.gpt


@contextmanager
def gateway(data, database_url=None, **settings):
    with MessagesStandIn() as claude, OpenAIStandIn() as gpt:
        chosen = {"anthropic_upstream": claude.url, "openai_upstream": gpt.base_url, "gateway_seconds": 60}
        with Service(data, database_url, **chosen | settings) as service:
            yield Running(service, claude, gpt)


@cache
def _sdk(kind, base_url):
    return kind(base_url=base_url, api_key=API_KEY, max_retries=0)


class Client:
    streams = True

    def __init__(self, running, user, session=None):
        self.service, self.upstream, self.user = running.service, running.upstream(self.protocol), user
        self.headers = {"X-Foreword-Key": KEY, "X-Foreword-User": user}
        self.headers |= {"X-Foreword-Session": session} if session else {}
        self.turns, self.calls, self.options = [], [], {}  # a turn is a list of the API's entries
        self.system = "Be brief."

    @property
    def sdk(self):
        return _sdk(self.kind, self.service.url + self.base).with_options(default_headers=self.headers)

    @property
    def entries(self):
        return [entry for turn in self.turns for entry in turn]

    def say(self, words, *scripted):
        self.turns.append([{"role": "user", "content": words}])
        return self.send(*scripted)

    def answer_calls(self, result, *scripted):
        self.turns.append(self.results(result))
        return self.send(*scripted)

    def send(self, *scripted, window=None):
        """Send the history, or else a window of it, and add the reply. Gives the reply's text."""
        self.upstream.script(*scripted)
        entries = self.entries if window is None else [entry for turn in window for entry in turn]
        reply, self.calls, text = self.ask(deepcopy(entries))
        self.turns += [reply] if reply else []
        return text

    def body(self, **more):
        return self.arguments(self.entries) | more

    def post(self, headers=None, **more):
        """The history without the SDK."""
        return self.service.http.post(
            self.base + self.path, json=self.body(**more), headers=self.http_headers(headers)
        )

    def stream(self):
        request = {"json": self.body(stream=True), "headers": self.http_headers()}
        return self.service.http.stream("POST", self.base + self.path, **request)

    def http_headers(self, changed=None):
        headers = self.headers | {"Authorization": f"Bearer {API_KEY}"} | (changed or {})
        return {name: value for name, value in headers.items() if value is not None}

    @property
    def prompt(self):
        """What the upstream was last sent."""
        return json.dumps(self.upstream.requests[-1], ensure_ascii=False)

    def stored(self):
        """The user's sessions, oldest first, each as the texts of its messages."""
        joined = messages.join(sessions).join(users, users.c.id == sessions.c.owner)
        own = select(messages).select_from(joined).where(users.c.name == self.user).order_by(messages.c.key)
        found = {}
        with self.service.engine.db.read() as connection:
            for row in connection.execute(own):
                texts = [text for _, text in spoken(row.role, json.loads(row.content))]
                found.setdefault(row.session, []).append(" ".join(texts))
        return list(found.values())


class Messages(Client):
    protocol, kind, base, path = "anthropic", anthropic.Anthropic, "/gateway/anthropic", "/v1/messages"

    def arguments(self, entries):
        tools = [{"name": "tide", "input_schema": SCHEMA}]
        fixed = {"model": CLAUDE, "max_tokens": 99, "system": self.system, "tools": tools}
        return fixed | {"messages": entries} | self.options

    def ask(self, entries):
        if self.streams:
            with self.sdk.messages.stream(**self.arguments(entries)) as stream:
                message = stream.get_final_message()
        else:
            message = self.sdk.messages.create(**self.arguments(entries))
        blocks = [block.model_dump(exclude={"parsed_output"}) for block in message.content]
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        text = "".join(block.get("text", "") for block in blocks)
        return [{"role": "assistant", "content": blocks}] if blocks else [], calls, text

    def results(self, result):
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": result} for id in self.calls]
        return [{"role": "user", "content": blocks}]


class ChatCompletions(Client):
    protocol, kind, base, path = "openai-chat", openai.OpenAI, "/gateway/openai/v1", "/chat/completions"

    def arguments(self, entries):
        tools = [{"type": "function", "function": {"name": "tide", "parameters": SCHEMA}}]
        listed = [{"role": "system", "content": self.system}, *entries]
        return {"model": GPT, "tools": tools, "messages": listed} | self.options

    def ask(self, entries):
        if self.streams:
            state = ChatCompletionStreamState()
            usage = {"include_usage": True}
            for chunk in self.sdk.chat.completions.create(
                **self.arguments(entries), stream=True, stream_options=usage
            ):
                state.handle_chunk(chunk)
            message = state.current_completion_snapshot.choices[0].message
        else:
            message = self.sdk.chat.completions.create(**self.arguments(entries)).choices[0].message
        extras = {
            "parsed": True,
            "tool_calls": {"__all__": {"index": True, "function": {"parsed_arguments"}}},
        }
        reply = message.model_dump(exclude=extras)
        return [reply], [call.id for call in message.tool_calls or []], message.content or ""

    def results(self, result):
        return [{"role": "tool", "tool_call_id": id, "content": result} for id in self.calls]


class Responses(Client):
    protocol, kind, base, path = "openai-responses", openai.OpenAI, "/gateway/openai/v1", "/responses"

    def arguments(self, entries):
        tools = [{"type": "function", "name": "tide", "parameters": SCHEMA}]
        return {"model": GPT, "instructions": self.system, "tools": tools, "input": entries} | self.options

    def ask(self, entries):
        answer = self.sdk.responses.create(**self.arguments(entries), stream=self.streams)
        self.response = response = list(answer)[-1].response if self.streams else answer
        calls = [item.call_id for item in response.output if item.type == "function_call"]
        return [item.to_dict() for item in response.output], calls, response.output_text

    def results(self, result):
        return [{"type": "function_call_output", "call_id": id, "output": result} for id in self.calls]


CLIENTS = {client.protocol: client for client in (Messages, ChatCompletions, Responses)}

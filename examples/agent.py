"""A Claude agent that remembers. Talk to it, end the input, and start it again.

Run `foreword serve`, then: ANTHROPIC_API_KEY=... python examples/agent.py
"""

import sys
import uuid
from datetime import datetime

from anthropic import Anthropic

from foreword import Foreword

MODEL = "claude-sonnet-5-5"
SYSTEM = "You are a personal assistant. Be brief, and use what you remember about the user."
CLOCK = {"name": "clock", "description": "The local date and time.", "input_schema": {"type": "object"}}

claude = Anthropic()
chat = Foreword().session(user_id="ada", session_id=uuid.uuid4().hex)


def result_of(call):
    if chat.handles(call):  # one of Foreword's tools, such as memory_search
        return chat.answer(call)
    return {"type": "tool_result", "tool_use_id": call.id, "content": datetime.now().astimezone().isoformat()}


def take_turn(words):
    chat.add(words)
    while True:
        context = chat.context(system=SYSTEM, tools=[CLOCK], model=MODEL, memory_tools=True)
        with claude.messages.stream(model=MODEL, max_tokens=2048, **context.request) as stream:
            for text in stream.text_stream:
                print(text, end="", flush=True)
            reply = stream.get_final_message()
        print()
        chat.add(reply)  # with its usage, from which /metrics has the cache hit rate
        if reply.stop_reason != "tool_use":
            return
        chat.add([result_of(block) for block in reply.content if block.type == "tool_use"])


print("Say something. Ctrl-D ends the session.", file=sys.stderr)
for line in sys.stdin:
    if line.strip():
        take_turn(line.strip())

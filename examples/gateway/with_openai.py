"""OpenAI's SDK on Chat Completions, with memory. Needs OPENAI_API_KEY and FOREWORD_API_KEY."""

import json
import os

from openai import OpenAI

BASE_URL = os.environ.get("FOREWORD_URL", "http://127.0.0.1:8420") + "/gateway/openai/v1"
HEADERS = {"X-Foreword-Key": os.environ["FOREWORD_API_KEY"], "X-Foreword-User": "ada"}
PARAMETERS = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
TOOLS = [{"type": "function", "function": {"name": "high_tide", "parameters": PARAMETERS}}]

client = OpenAI(base_url=BASE_URL, default_headers=HEADERS)
messages = []
for question in ("When should I sail?", "What should I pack?"):
    messages.append({"role": "user", "content": question})
    while messages[-1]["role"] != "assistant":
        with client.chat.completions.stream(model="gpt-5.5", tools=TOOLS, messages=messages) as stream:
            for event in stream:
                if event.type == "content.delta":
                    print(event.delta, end="", flush=True)
            reply = stream.get_final_completion().choices[0].message
        messages.append(reply.to_dict())
        for call in reply.tool_calls or []:
            result = f"High tide in {json.loads(call.function.arguments)['port']} is at noon."
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    print()

"""Anthropic's SDK and its tool runner, with memory. Needs ANTHROPIC_API_KEY and FOREWORD_API_KEY."""

import os

from anthropic import Anthropic, beta_tool

BASE_URL = os.environ.get("FOREWORD_URL", "http://127.0.0.1:8420") + "/gateway/anthropic"
HEADERS = {"X-Foreword-Key": os.environ["FOREWORD_API_KEY"], "X-Foreword-User": "ada"}


@beta_tool
def high_tide(port: str) -> str:
    """The time of the next high tide."""
    return f"High tide in {port} is at noon."


client = Anthropic(base_url=BASE_URL, default_headers=HEADERS)
messages = []
for question in ("When should I sail?", "What should I pack?"):
    messages.append({"role": "user", "content": question})
    runner = client.beta.messages.tool_runner(
        model="claude-sonnet-5-5", max_tokens=1024, tools=[high_tide], messages=list(messages), stream=True
    )
    for stream in runner:
        for text in stream.text_stream:
            print(text, end="", flush=True)
        messages.append({"role": "assistant", "content": stream.get_final_message().content})
        if results := runner.generate_tool_call_response():
            messages.append(results)
    print()

"""The OpenAI Agents SDK, on Responses, with memory. Needs OPENAI_API_KEY and FOREWORD_API_KEY."""

import asyncio
import os

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

BASE_URL = os.environ.get("FOREWORD_URL", "http://127.0.0.1:8420") + "/gateway/openai/v1"
HEADERS = {"X-Foreword-Key": os.environ["FOREWORD_API_KEY"], "X-Foreword-User": "ada"}


@function_tool
def high_tide(port: str) -> str:
    """The time of the next high tide."""
    return f"High tide in {port} is at noon."


async def main():
    set_tracing_disabled(True)  # traces would go to OpenAI directly
    model = OpenAIResponsesModel("gpt-5.5", AsyncOpenAI(base_url=BASE_URL, default_headers=HEADERS))
    agent = Agent("Skipper", instructions="You are a skipper.", model=model, tools=[high_tide])
    history = []
    for question in ("When should I sail?", "What should I pack?"):
        run = Runner.run_streamed(agent, [*history, {"role": "user", "content": question}])
        async for event in run.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                print(event.data.delta, end="", flush=True)
        history = run.to_input_list()
        print()


asyncio.run(main())

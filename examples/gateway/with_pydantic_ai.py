"""A Pydantic AI agent, on Chat Completions, with memory. Needs OPENAI_API_KEY and FOREWORD_API_KEY."""

import asyncio
import os

from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

BASE_URL = os.environ.get("FOREWORD_URL", "http://127.0.0.1:8420") + "/gateway/openai/v1"
HEADERS = {"X-Foreword-Key": os.environ["FOREWORD_API_KEY"], "X-Foreword-User": "ada"}

provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=BASE_URL, default_headers=HEADERS))
agent = Agent(OpenAIChatModel("gpt-5.5", provider=provider), instructions="You are a skipper.")


@agent.tool_plain
def high_tide(port: str) -> str:
    """The time of the next high tide."""
    return f"High tide in {port} is at noon."


async def main():
    history = []
    for question in ("When should I sail?", "What should I pack?"):
        async with agent.run_stream(question, message_history=history) as run:
            async for text in run.stream_text(delta=True):
                print(text, end="", flush=True)
            history = run.all_messages()
        print()


asyncio.run(main())

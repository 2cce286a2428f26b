"""A LangGraph agent on Claude, with memory. Needs ANTHROPIC_API_KEY and FOREWORD_API_KEY."""

import os

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.memory import InMemorySaver

BASE_URL = os.environ.get("FOREWORD_URL", "http://127.0.0.1:8420") + "/gateway/anthropic"
HEADERS = {"X-Foreword-Key": os.environ["FOREWORD_API_KEY"], "X-Foreword-User": "ada"}


def high_tide(port: str) -> str:
    """The time of the next high tide."""
    return f"High tide in {port} is at noon."


model = ChatAnthropic(model="claude-sonnet-5-5", base_url=BASE_URL, default_headers=HEADERS)
agent = create_agent(model, [high_tide], system_prompt="You are a skipper.", checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "trip"}}
for question in ("When should I sail?", "What should I pack?"):
    for chunk, step in agent.stream({"messages": [("user", question)]}, thread, stream_mode="messages"):
        if step["langgraph_node"] == "model":
            print(chunk.text, end="", flush=True)
    print()

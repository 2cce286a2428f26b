"""An agent that runs once a day. It reads its notes first, and writes them last.

    foreword serve &
    ANTHROPIC_API_KEY=... python examples/daily_agent.py "The build is green again. Two reviews are open."

Between runs, `foreword notes edit --user team --name daily` corrects what it believes.
"""

import sys

import anthropic

from foreword import Foreword
from foreword.errors import Conflict

MODEL = "claude-haiku-5-5"
USER, NAME = "team", "daily"
SYSTEM = (
    "You keep a team's running notes. Given your notes so far and today's news, reply with the new notes "
    "and nothing else: Markdown, under 500 words, with the open items first. Drop what is finished."
)


def run(memory: Foreword, claude: anthropic.Anthropic, news: str) -> str:
    notes = memory.get_notes(USER, NAME)

    prompt = f"<notes>\n{notes['text']}\n</notes>\n<today>\n{news}\n</today>"
    reply = claude.messages.create(
        model=MODEL, max_tokens=2048, system=SYSTEM, messages=[{"role": "user", "content": prompt}]
    )
    text = "".join(block.text for block in reply.content if block.type == "text")
    if reply.stop_reason != "end_turn" or not text:
        sys.exit(f"Claude did not finish ({reply.stop_reason}), so the notes stay as they were.")

    try:
        memory.put_notes(USER, text, name=NAME, version=notes["version"])
    except Conflict:
        sys.exit("Another run wrote the notes first. Run again to build on them.")
    return text


if __name__ == "__main__":
    with Foreword() as memory:
        print(run(memory, anthropic.Anthropic(), " ".join(sys.argv[1:]) or "No news today."))

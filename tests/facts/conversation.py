"""Short ways to talk to a service about facts, and to script what the model claims."""

import json
import re

from tests.harness import prompt_text
from tests.standins import replies


def assistant(text):
    return {"role": "assistant", "content": text}


def month(number):
    return f"2024-{number:02}-10T12:00:00Z"


def facts(service, status="current", user="ada"):
    """Once the work has settled, oldest first."""
    service.settle()
    return [m for m in reversed(service.memories(user, status=status)) if m["form"] != "passage"]


def texts(memories):
    return [memory["text"] for memory in memories]


def waiting(service):
    service.settle()
    return service.get("review")["results"]


def prompt(service, question, session="later"):
    service.settle()
    return prompt_text(service.ask(question, session))


def entries(service, question, user="ada", session="later", **options):
    """The lines of memory in the prompt, without their dates."""
    service.settle()
    turns = service.ask(question, session, user, **options)["request"]["messages"]
    texts = [block.get("text", "") for turn in turns for block in turn["content"]]
    return ["<" + line[12:] for text in texts for line in text.splitlines() if re.match(r"<\d{4}-", line)]


def say_by_month(service, *said, user="ada"):
    """Each in a session of its own. A list is several turns."""
    for number, turns in enumerate(said, 1):
        for turn in turns if isinstance(turns, list) else [turns]:
            service.say(turn, user=user, session=f"s{number}", at=month(number))
            service.settle()


def padded(*sentences):
    """A message too long to stay whole."""
    return " ".join([*sentences, *["What else is there to say about it all?"] * 9])


def claim(quote, contradicts=()):
    return {"message": 0, "quote": quote, "contradicts": list(contradicts)}


def reading(*claims, edges=()):
    return replies.as_json({"facts": list(claims), "edges": list(edges)})


def sent(request):
    return json.loads(request["messages"][0]["content"])


def tell(service, claude, message, *claims, edges=(), **fields):
    """The user says something, and the model makes these claims about it."""
    claude.script(reading(*claims, edges=edges))
    service.say(message, **fields)
    service.settle()

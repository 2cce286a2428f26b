"""Short ways to talk to a service about facts, and to script what the model claims."""

import json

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


def claim(quote, text=None, contradicts=()):
    return {"message": 0, "quote": quote, "text": text or quote, "contradicts": list(contradicts)}


def reading(*claims, edges=()):
    return replies.as_json({"facts": list(claims), "edges": list(edges)})


def sent(request):
    return json.loads(request["messages"][0]["content"])


def tell(service, claude, message, *claims, edges=(), **fields):
    """The user says something, and the model makes these claims about it."""
    claude.script(reading(*claims, edges=edges))
    service.say(message, **fields)
    service.settle()

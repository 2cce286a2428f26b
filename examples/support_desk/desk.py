"""A support desk: a billing agent and a shipping agent serve one customer, from one handbook.

Each agent has a scope, so neither gets what the customer told the other. Both get the shop's notes about
the customer, and the passages of the handbook that bear on the question. Start the gateway, then:

    foreword documents sync examples/support_desk/handbook --collection handbook
    ANTHROPIC_API_KEY=... FOREWORD_API_KEY=... python examples/support_desk/desk.py
"""

import os
import uuid

from anthropic import Anthropic

from foreword import Foreword

MODEL = "claude-sonnet-5-5"
CUSTOMER, HANDBOOK = "ada", "handbook"
GATEWAY = os.environ.get("FOREWORD_URL", "http://127.0.0.1:8420") + "/gateway/anthropic"
AGENTS = {
    "billing": "You answer a shop's questions on charges and refunds. Name the handbook's section.",
    "shipping": "You answer a shop's questions on deliveries. Name the handbook's section.",
}
CHATS = [
    ("billing", "Always send my invoices to my accountant, never to me."),
    ("shipping", "Always leave my parcels with the neighbour at number 9."),
    ("billing", "My card was charged twice for one order. When do I get a refund?"),
    ("shipping", "The tracking of my parcel has not moved for days. Is it lost?"),
]

claude = Anthropic(base_url=GATEWAY)


def ask(agent, words):
    """A new chat with one of the agents."""
    headers = {
        "X-Foreword-Key": os.environ["FOREWORD_API_KEY"],
        "X-Foreword-User": CUSTOMER,
        "X-Foreword-Session": uuid.uuid4().hex,
        "X-Foreword-Scope": agent,
        "X-Foreword-Collections": HANDBOOK,
    }
    turns = [{"role": "user", "content": words}]
    reply = claude.messages.create(
        model=MODEL, max_tokens=1024, system=AGENTS[agent], messages=turns, extra_headers=headers
    )
    return "".join(block.text for block in reply.content if block.type == "text")


with Foreword() as memory:
    memory.add_memory(None, "Never ask a customer for a card number.", collection=HANDBOOK, slot="cards")
    memory.add_memory(CUSTOMER, "Is on the Gold plan.", slot="plan")
    for agent, words in CHATS:
        memory.wait()  # stands in for the time between a customer's chats
        print(f"{CUSTOMER}: {words}\n{agent}: {ask(agent, words)}")

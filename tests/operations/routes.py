"""One user's data of every sort, and a valid call on it for each route."""

import base64
import re
from typing import NamedTuple

from foreword.store.keys import parse_id
from foreword.store.payloads import IndexMemories
from foreword.store.runs import run_counts, start_run
from foreword.store.sql import upsert
from foreword.store.tables import links, users, work
from foreword.store.tallies import tally

SECRET = "zebrafish"
OPEN = {"GET /healthz", "GET /readyz", "GET /metrics"}
ADA = {"user_id": "ada"}
SHARED = {"collection": "handbook"}
TALK = ADA | {"session_id": "s1"}


class Call(NamedTuple):
    route: str
    fields: dict | None = None  # the query of a GET or a DELETE, or else the body
    ids: tuple = ()  # for the path
    shows: str | None = None  # what its owner sees, and no one else may; None for a call that writes
    shared: bool = False  # the tenant's own, which a key bound to one of its users may read
    tenant_only: bool = False  # which a key bound to a user may not read

    @property
    def path_parameters(self):
        return dict(zip(re.findall(r"{(\w+)}", self.route), self.ids, strict=True))

    def send(self, http, headers):
        method, path = self.route.format_map(self.path_parameters).split()
        fields = {"params" if method in ("GET", "DELETE") else "json": self.fields}
        return http.request(method, path, headers=headers, **fields)


def skill(description):
    manifest = f"---\nname: angling\ndescription: {description}\n---\nCast upstream.\n"
    return {"files": {"SKILL.md": base64.b64encode(manifest.encode()).decode()}}


def furnish(service, scope=None):
    """Fill the default tenant. Gives the calls, in an order in which their owner can make them all."""
    message, reply = service.say(
        f"My {SECRET} is called Dot.", {"role": "assistant", "content": "Noted."}, scope=scope
    )
    service.say("Hello.", user=SECRET)
    service.say("Hello.", session=SECRET, scope=scope)
    old, memory = (
        service.remember(f"Keeps {count} {SECRET}", slot="tank", scope=scope)["id"]
        for count in ("two", "six")
    )
    loose = service.remember("Feeds them at noon", scope=scope)["id"]
    later = service.remember("Feeds them at dusk", scope=scope)["id"]
    service.remember("Has a net.", scope=scope or SECRET)
    accepted, rejected = (
        service.post("review", **ADA, scope=scope, text=f"{verb} {SECRET}")["id"]
        for verb in ("Sells", "Eats")
    )
    graph = service.post("graph", **ADA, entities=[{"name": "Dot"}], edges=[edge(SECRET)])
    service.call("PUT", "notes", json=ADA | {"text": SECRET, "version": 0})
    for owner in (ADA | {"scope": scope}, SHARED):
        service.call(
            "PUT", "documents", json=owner | {"name": "care.md", "text": f"A {SECRET} needs warm water."}
        )
    rule = service.post("memories", **SHARED, text=f"Never ship a {SECRET} in winter.")["id"]
    service.post("skills", **skill(f"About {SECRET}."))
    service.post("skills/enable", name="angling")
    service.call("PATCH", "policy", json={"budget_tokens": 7171})
    service.call("PUT", "retention", json=ADA | {"max_age_days": 7272})
    service.settle()
    receipt = service.ask("What do I keep?", "s1")["receipt_id"]
    service.settle()
    passage = service.search("Dot", kinds=["episodic"])[0]["id"]
    with service.engine.db.write() as connection:
        owner = connection.execute(users.select().where(users.c.name == "ada")).one()
        failure = {
            "tenant": owner.tenant,
            "owner": owner.id,
            "lane": "index",
            "error": SECRET,
        }
        failure |= {**IndexMemories(keys=[]).columns(), "created_at": service.now(), "due_at": service.now()}
        failed = connection.scalar(work.insert().values(**failure, failed=True).returning(work.c.id))
        link = {"memory": parse_id(loose), "other": parse_id(later), "kind": "later", "strength": 1}
        linking = upsert(connection, links).values(tenant=owner.tenant, owner=owner.id, **link)
        connection.execute(linking.on_conflict_do_nothing())
        start_run(connection, "consolidate", "default", service.now())
        tally(connection, run_counts(connection, "consolidate", "default", {"to_consolidated": 7373}))

    def tool(name, **given):
        return Call("POST /v1/tools", TALK | {"name": name, "input": given}, shows=SECRET)

    turn = {"role": "user", "content": "Overwritten."}
    return [
        Call("POST /v1/search", ADA | {"query": "What do I keep?"}, shows=SECRET),
        Call("POST /v1/context", TALK, shows=SECRET),
        tool("memory_search", query="Dot"),
        tool("memory_read_around", memory_id=passage),
        tool("memory_graph", entity="Dot"),
        *(
            Call("GET /v1/inspector/passages", owner | {"name": "care.md"}, shows=SECRET)
            for owner in (ADA | {"scope": scope} if scope else ADA, SHARED)
        ),
        Call("GET /v1/documents", ADA, shows="care.md"),
        Call("GET /v1/documents", SHARED, shows="care.md"),
        Call("GET /v1/collections", shows="handbook"),
        Call("GET /v1/memories", SHARED, shows=SECRET),
        Call("GET /v1/memories/{memory_id}", None, (rule,), SECRET),
        Call("GET /v1/memories/{memory_id}/history", None, (rule,), SECRET),
        Call("GET /v1/users", shows=SECRET),
        Call("GET /v1/users", {"contains": SECRET[1:], "order": "active"}, shows=SECRET),
        Call("GET /v1/user", ADA, shows='"notes":["default"]'),
        Call("GET /v1/inspector/key", shows='"tenant":"default"', shared=True),
        Call("GET /v1/inspector/conversation", TALK, shows=SECRET),
        Call("GET /v1/inspector/receipts/{receipt_id}", None, (receipt,), SECRET),
        Call("GET /v1/inspector/receipts/{receipt_id}/memories/{memory_id}", None, (receipt, memory), SECRET),
        Call("GET /v1/inspector/subjects", ADA, shows=SECRET),
        Call("POST /v1/inspector/trial", ADA | {"question": "What do I keep?"}, shows=SECRET),
        Call("GET /v1/inspector/runs", shows='"to_consolidated":7373', tenant_only=True),
        Call("GET /v1/scopes", ADA, shows=scope or SECRET),
        Call("GET /v1/profile", ADA, shows=f"six {SECRET}"),
        Call("GET /v1/sessions", shows=SECRET),
        Call("GET /v1/sessions", ADA, shows=SECRET),
        Call("GET /v1/sessions/{session_id}", ADA, ("s1",), SECRET),
        Call("GET /v1/review", shows=SECRET),
        Call("GET /v1/review", ADA, shows=SECRET),
        Call("GET /v1/memories", ADA, shows=SECRET),
        Call("GET /v1/memories/{memory_id}", None, (memory,), SECRET),
        Call("GET /v1/memories/{memory_id}/history", None, (memory,), SECRET),
        Call("GET /v1/receipts", TALK, shows=receipt),
        Call("GET /v1/receipts/{receipt_id}", None, (receipt,), SECRET),
        Call("GET /v1/receipts/{receipt_id}/compare/{later_id}", None, (receipt, receipt), "shared_blocks"),
        Call("GET /v1/notes", ADA, shows=SECRET),
        Call("GET /v1/graph", ADA, shows=SECRET),
        Call("GET /v1/export", ADA, shows=SECRET),
        Call("GET /v1/skills", shows=SECRET, shared=True),
        Call("GET /v1/skills", ADA, shows=SECRET),
        Call("GET /v1/policy", shows="7171", shared=True),
        Call("GET /v1/retention", ADA, shows="7272"),
        Call("GET /v1/status", shows='"failed":1'),
        Call("GET /v1/failures", shows=SECRET),
        Call("POST /v1/failures/retry", {"id": failed}),
        Call("POST /v1/failures/retry"),
        Call("POST /v1/jobs/{job}", {"dry_run": True}, ("consolidate",)),
        Call("POST /v1/jobs/{job}", None, ("consolidate",)),
        Call("POST /v1/messages", TALK | {"messages": [turn]}),
        Call("POST /v1/import", {"records": [TALK | turn | {"type": "new_message", "id": "imported"}]}),
        Call("POST /v1/review", ADA | {"text": "Proposed."}),
        Call("POST /v1/review/{proposal_id}/accept", None, (accepted,)),
        Call("POST /v1/review/{proposal_id}/reject", None, (rejected,)),
        Call("POST /v1/feedback", {"verdict": "helpful", "memory_id": loose}),
        Call("POST /v1/feedback", {"verdict": "helpful", "receipt_id": receipt}),
        Call("POST /v1/memories/{memory_id}/undo", None, (old,)),
        Call("DELETE /v1/memories/{memory_id}/links/{other_id}", None, (loose, later)),
        Call("POST /v1/memories", ADA | {"text": "Overwritten.", "slot": "tank"}),
        Call("PATCH /v1/memories/{memory_id}", {"text": "Overwritten."}, (loose,)),
        Call("DELETE /v1/memories/{memory_id}", None, (loose,)),
        Call("POST /v1/memories", SHARED | {"text": "Overwritten."}),
        Call("POST /v1/review", ADA | SHARED | {"text": "Proposed for all."}),
        Call("POST /v1/feedback", {"verdict": "helpful", "memory_id": rule}),
        Call("PATCH /v1/memories/{memory_id}", {"text": "Overwritten."}, (rule,)),
        Call("DELETE /v1/memories/{memory_id}", None, (rule,)),
        *(
            Call("PUT /v1/documents", owner | {"name": "care.md", "text": "Overwritten."})
            for owner in (ADA, SHARED)
        ),
        *(Call("DELETE /v1/documents", owner | {"name": "care.md"}) for owner in (ADA, SHARED)),
        Call("DELETE /v1/collections/{name}", None, ("handbook",)),
        Call("PUT /v1/notes", ADA | {"text": "Overwritten.", "version": 1}),
        Call("POST /v1/graph", ADA | {"edges": [edge("carp")]}),
        Call("DELETE /v1/graph/edges/{edge_id}", None, graph["edges"]),
        Call("DELETE /v1/graph/entities/{entity_id}", None, graph["entities"]),
        Call("POST /v1/skills", skill("Overwritten.")),
        Call("POST /v1/skills/enable", {"name": "angling", "enabled": False}),
        Call("POST /v1/skills/enable", ADA | {"name": "angling", "enabled": False}),
        Call("PATCH /v1/policy", {"budget_tokens": 1}),
        Call("PUT /v1/retention", {"recent_days": 9}),
        Call("PUT /v1/retention", ADA | {"recent_days": 9}),
        Call("POST /v1/rewind", TALK | {"message_id": reply}),
        Call("POST /v1/erase", TALK | {"message_id": message}),
        Call("POST /v1/erase", ADA | {"scope": scope or SECRET}),
        Call("POST /v1/erase", ADA),
    ]


def edge(species):
    return {"source": "Dot", "type": "is_a", "target": species}

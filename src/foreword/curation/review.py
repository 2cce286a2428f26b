"""The review queue: listing, proposing, accepting and rejecting."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Connection, select

from foreword.contracts.fields import CollectionName, Id, Paged, Request, Text
from foreword.contracts.replies import Page
from foreword.contracts.review import Accepted, Proposal
from foreword.engine import Engine
from foreword.errors import Conflict, Invalid, NotFound
from foreword.facts.ledger import Ledger, Said
from foreword.facts.proposals import propose
from foreword.facts.refusals import refuse_digests, within
from foreword.facts.speech import MESSAGES, SourceMessage
from foreword.facts.succession import retire
from foreword.forget.echoes import wording
from foreword.forget.purge import queue_purge
from foreword.graph.edges import add_edge
from foreword.ingest.memories import MemoryFields, write_memory
from foreword.language.normal_form import wording_digest
from foreword.store.keys import parse_id, public_id
from foreword.store.memories import Change, present, timestamp
from foreword.store.owners import ensure_collection
from foreword.store.paging import page
from foreword.store.retention import Horizon
from foreword.store.rows import MemoryRow, ProposalRow, Role
from foreword.store.sql import among, fetch, fetch_one
from foreword.store.tables import memories, messages, proposals, users
from foreword.store.users import Access, ensure_user, owned_row, user_by_id
from foreword.text.content import REMOVED
from foreword.text.digests import digest
from foreword.text.secrets import has_secret

PREFIX = "prop"


class ProposalListing(Paged):
    user_id: Id | None = None


class NewProposal(Request):
    user_id: Id
    text: Text
    collection: CollectionName | None = None  # to be shared there, once accepted
    scope: Id | None = None


class Acceptance(Request):
    text: Text | None = None  # a better wording, for a fact or a memory


def list_proposals(engine: Engine, access: Access, listing: ProposalListing) -> Page[Proposal]:
    if listing.user_id:
        access.admit(listing.user_id)
        access = replace(access, user=listing.user_id)
    waiting = select(proposals).where(access.covers(proposals))
    with engine.db.read() as connection:
        found = page(connection, ProposalRow, waiting, [proposals.c.id], listing, lambda p: p)
        owners = among(users.c.id, [p.owner for p in found["results"]])
        names = dict(connection.execute(select(users.c.id, users.c.name).where(owners)).all())
        live = [p for p in found["results"] if not _has_expired(connection, p, engine.clock())]
        return {
            "results": [_present(connection, p, names[p.owner]) for p in live],
            "next_cursor": found["next_cursor"],
        }


def propose_memory(engine: Engine, access: Access, new: NewProposal) -> Proposal:
    """For a writer that is not trusted, such as an agent. Proposing it again gives the one that waits."""
    if has_secret(new.text):
        raise Invalid("text: holds a credential")
    scope = access.own_scope(new.scope)
    now, normal, body = engine.clock(), within(scope, wording_digest(new.text)), {"text": new.text}
    if new.collection:
        access.admit_collection(new.collection)
        normal, body = digest(normal, new.collection), body | {"collection": new.collection}
    with engine.db.write() as connection:
        user = ensure_user(connection, access, new.user_id, now)
        reason = "it was proposed, and the user did not say it"
        propose(Change(connection, user, now, "api"), "memory", normal, body, reason, scope=scope)
        same = select(proposals).where(proposals.c.owner == user.id, proposals.c.digest == normal)
        if (proposal := fetch_one(connection, ProposalRow, same)) is None:
            raise Conflict("text: this was rejected or deleted before")
        return _present(connection, proposal, user.name)


def accept(engine: Engine, access: Access, id: str, acceptance: Acceptance) -> Accepted:
    with engine.db.write() as connection:
        shared = _destination(engine, connection, access, id)
        change, proposal, body = _take(engine, connection, access, id)
        ledger, memory = Ledger(change), None
        reworded = acceptance.text if acceptance.text != body.get("text") else None
        if reworded and proposal.type in ("edge", "replacement"):
            raise Invalid("text: only a fact or a memory can be reworded")
        if reworded or proposal.type == "edge":
            refuse_digests(change, [proposal.digest])  # it is settled, so it is not proposed again
        if proposal.type == "edge":
            add_edge(change, body["source"], body["type"], body["target"], proposal.message)
        elif proposal.type == "memory":
            change = shared or change
            fields = {"text": reworded or body["text"], "scope": None if shared else proposal.scope}
            memory = write_memory(change, MemoryFields.model_validate(fields))
        elif proposal.type == "fact":
            message = _message(connection, proposal)
            assert message is not None  # a proposal is deleted with its message
            role: Role = "app" if reworded else "user"
            memory = ledger.enter(Said(message, body["quote"], None, reworded or body["text"], role))
        else:
            older, memory = _sides(connection, body)
            if not older or not memory or older.status != "current" or memory.status == "withdrawn":
                raise Conflict("one of the two facts has changed since: reject this proposal")
            retire(ledger, older, memory)
        if memory:
            change.record([memory.key], "accepted", {"proposal": id})
        ledger.close("model")
        return {
            "id": id,
            "type": proposal.type,
            "memory": present(change.rows([memory.key])[0]) if memory else None,
        }


def reject(engine: Engine, access: Access, id: str) -> None:
    with engine.db.write() as connection:
        change, proposal, _ = _take(engine, connection, access, id)
        refuse_digests(change, [proposal.digest])
        queue_purge(change)


def _destination(engine: Engine, connection: Connection, access: Access, id: str) -> Change | None:
    """The collection that a proposal is for, if any, which must be locked before its user is."""
    _, proposal = owned_row(connection, access, ProposalRow, proposals.c.id, parse_id(id, PREFIX))
    if (name := orjson.loads(proposal.body).get("collection")) is None:
        return None
    return Change(
        connection, ensure_collection(connection, access, name, engine.clock()), engine.clock(), "review"
    )


def _take(
    engine: Engine, connection: Connection, access: Access, id: str
) -> tuple[Change, ProposalRow, dict[str, Any]]:
    user, proposal = owned_row(
        connection, access, ProposalRow, proposals.c.id, parse_id(id, PREFIX), lock=True
    )
    if _has_expired(connection, proposal, engine.clock()):
        raise NotFound("nothing has that id")
    connection.execute(proposals.delete().where(proposals.c.id == proposal.id))
    return Change(connection, user, engine.clock(), "review"), proposal, orjson.loads(proposal.body)


def _has_expired(connection: Connection, proposal: ProposalRow, now: datetime) -> bool:
    """A proposal expires with the message or facts that it quotes, even before the expiry job has run."""
    if (user := user_by_id(connection, proposal.owner)) is None:
        return True
    horizon = Horizon.at(now, user.retention)
    if not horizon.may_hide(connection, user):
        return False
    if proposal.message and horizon.lapsed_among(connection, [proposal.message]):
        return True
    sides = _sides(connection, orjson.loads(proposal.body)) if proposal.type == "replacement" else []
    return any(horizon.has_passed(side) for side in sides if side)


def _message(connection: Connection, proposal: ProposalRow) -> SourceMessage | None:
    return fetch_one(connection, SourceMessage, MESSAGES.where(messages.c.key == proposal.message))


def _sides(connection: Connection, body: dict[str, Any]) -> list[MemoryRow | None]:
    """A proposed replacement's older and newer facts. It stores only their keys, so edits show at once."""
    keys = [body["older"], body["newer"]]
    sides = select(memories).where(among(memories.c.key, keys))
    rows = {row.key: row for row in fetch(connection, MemoryRow, sides)}
    return [rows.get(key) for key in keys]


def _present(connection: Connection, proposal: ProposalRow, user_id: str) -> Proposal:
    body = orjson.loads(proposal.body)
    if proposal.type == "replacement":
        older, newer = (wording(side) if side else REMOVED for side in _sides(connection, body))
        body = {"text": f'Replace "{older}" with "{newer}"', "quote": newer}
    message = _message(connection, proposal) if proposal.message else None
    return {
        "id": public_id(proposal.id, PREFIX),
        "user_id": user_id,
        "collection": body.get("collection"),
        "scope": proposal.scope,
        "type": proposal.type,
        "text": body["text"],
        "quote": body.get("quote"),
        "reason": proposal.reason,
        "sources": [{"session_id": message.session_name, "message_id": message.name}] if message else [],
        "created_at": timestamp(proposal.created_at),
    }

"""Which function does each kind of work."""

from collections.abc import Callable, Sequence
from typing import Any

from foreword.consolidate.compress import compress_session, mark_summary
from foreword.consolidate.tiers import consolidate_user
from foreword.engine import Engine
from foreword.facts.extraction import extract_facts
from foreword.facts.linking import link_reply, link_statements
from foreword.facts.model import consult_model
from foreword.facts.rereading import reread, reweigh
from foreword.facts.withdrawal import withdraw
from foreword.forget.expiry import expire_user
from foreword.forget.purge import purge_memories, purge_user, scrub_database
from foreword.ingest.indexing import index_memories
from foreword.ingest.remasking import finish_masking, mask_stored
from foreword.jobs.nightly import queue_users
from foreword.jobs.reindex import reindex
from foreword.queue.outcome import Item, Result
from foreword.store import payloads

HANDLERS: dict[type[payloads.Payload], Callable[[Engine, Any], Any]] = {
    payloads.IndexMemories: index_memories,
    payloads.MaskStored: mask_stored,
    payloads.ExtractFacts: extract_facts,
    payloads.ConsultModel: consult_model,
    payloads.LinkStatements: link_statements,
    payloads.LinkReply: link_reply,
    payloads.Withdraw: withdraw,
    payloads.Reread: reread,
    payloads.Reweigh: reweigh,
    payloads.CompressSession: compress_session,
    payloads.MarkSummary: mark_summary,
    payloads.ConsolidateUser: consolidate_user,
    payloads.ExpireUser: expire_user,
    payloads.StartCompression: queue_users,
    payloads.StartConsolidation: queue_users,
    payloads.StartExpiry: queue_users,
    payloads.PurgeMemories: purge_memories,
    payloads.PurgeUser: purge_user,
    payloads.ScrubDatabase: scrub_database,
    payloads.Reindex: reindex,
}


def handle(engine: Engine, items: Sequence[Item[Any]]) -> list[Result]:
    """One item, or several of a kind that is batched."""
    item = items[0]
    if item.payload.batched:
        return list(HANDLERS[type(item.payload)](engine, items))
    if item.owner and engine.settings.llm != "none" and item.payload.job in ("extract", "compress"):
        finish_masking(engine, item.owner)  # before a model reads the passages
    return [HANDLERS[type(item.payload)](engine, item)]

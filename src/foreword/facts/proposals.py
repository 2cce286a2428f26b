"""What waits for review. A proposal reaches no prompt, and one that was rejected is not made again."""

from typing import Any

from foreword.contracts.review import ProposalType
from foreword.facts.refusals import is_refused
from foreword.store.memories import Change
from foreword.store.rows import ProposalRow
from foreword.store.sql import fetch_one, to_json, upsert
from foreword.store.tables import proposals


def propose(
    change: Change,
    type: ProposalType,
    identity: str,
    body: dict[str, Any],
    reason: str,
    *,
    message: int | None = None,
    memory: int | None = None,
    scope: str | None = None,
) -> ProposalRow | None:
    """The new row, or None if the same is waiting or was refused. It goes when its message or memory does."""
    if is_refused(change, identity):
        return None
    values = {"type": type, "digest": identity, "body": to_json(body), "reason": reason}
    new = upsert(change.connection, proposals).values(
        **change.user.owns, **values, message=message, memory=memory, scope=scope, created_at=change.now
    )
    return fetch_one(change.connection, ProposalRow, new.on_conflict_do_nothing().returning(proposals))

"""Digests of what a person rejected, edited, deleted or undid, so that no job brings it back."""

from collections.abc import Iterable, Sequence

from sqlalchemy import bindparam, select

from foreword.language.normal_form import VERSION, every_digest, wording_digest
from foreword.store.memories import Change
from foreword.store.rows import MemoryRow
from foreword.store.sql import insert_new
from foreword.store.tables import refusals
from foreword.text.digests import digest

_REFUSED = select(refusals.c.digest).where(
    refusals.c.owner == bindparam("owner"), refusals.c.digest.in_(bindparam("digests", expanding=True))
)


def within(scope: str | None, identity: str) -> str:
    """A digest that holds in one scope only."""
    return digest(scope, identity) if scope else identity


def refuse_digests(change: Change, digests: Sequence[str]) -> None:
    rows = [change.user.owns | {"digest": each, "version": VERSION} for each in digests]
    change.connection.execute(insert_new(refusals), rows)


def refuse_wordings(change: Change, texts: Iterable[str], scope: str | None) -> None:
    refuse_digests(change, [within(scope, wording_digest(text)) for text in texts])


def is_refused(change: Change, *digests: str) -> bool:
    return change.connection.scalar(_REFUSED, {"owner": change.user.id, "digests": digests}) is not None


def is_refused_wording(change: Change, text: str, scope: str | None) -> bool:
    """What was refused outside any scope is refused in all of them."""
    digests = every_digest(text)
    return is_refused(change, *{*digests, *(within(scope, each) for each in digests)})


def replacement_digest(older: MemoryRow, newer: MemoryRow) -> str:
    """Made without keys, so that a refusal still holds in an imported copy."""
    return digest("replacement", older.digest, older.created_at, newer.digest, newer.created_at)

"""Digests of what a person rejected, edited, deleted or undid, so that no job brings it back."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from foreword.language.normal_form import VERSION, every_digest, wording_digest
from foreword.store.memories import Change
from foreword.store.rows import MemoryRow
from foreword.store.sql import upsert
from foreword.store.tables import refusals
from foreword.text.digests import digest


def within(scope: str | None, identity: str) -> str:
    """A digest that holds in one scope only."""
    return digest(scope, identity) if scope else identity


def refuse_digests(change: Change, digests: Sequence[str]) -> None:
    rows = [change.user.owns | {"digest": each, "version": VERSION} for each in digests]
    change.connection.execute(upsert(change.connection, refusals).on_conflict_do_nothing(), rows)


def refuse_wordings(change: Change, texts: Iterable[str], scope: str | None) -> None:
    refuse_digests(change, [within(scope, wording_digest(text)) for text in texts])


def is_refused(change: Change, *digests: str) -> bool:
    refused = select(refusals).where(refusals.c.owner == change.user.id, refusals.c.digest.in_(digests))
    return change.connection.execute(refused).first() is not None


def is_refused_wording(change: Change, text: str, scope: str | None) -> bool:
    """What was refused outside any scope is refused in all of them."""
    digests = every_digest(text)
    return is_refused(change, *{*digests, *(within(scope, each) for each in digests)})


def replacement_digest(older: MemoryRow, newer: MemoryRow) -> str:
    """Made without keys, so that a refusal still holds in an imported copy."""
    return digest("replacement", older.digest, older.created_at, newer.digest, newer.created_at)

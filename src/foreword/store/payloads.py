"""One class for each kind of work. To add a kind, add its class here and its line in `jobs/handlers.py`.

A payload holds keys and cursors, never text. Its `kind` and its fields are stored, so changing either needs a
migration. Its `job` is the public name that it is counted under, in the status and the metrics.
"""

from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict

from foreword.store.rows import Job

KINDS: dict[str, type["Payload"]] = {}


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    kind: ClassVar[str]
    job: ClassVar[Job]
    batched: ClassVar[bool]  # its handler takes all of a turn's items at once

    def __init_subclass__(cls, *, kind: str, job: Job, batched: bool = False) -> None:
        cls.kind, cls.job, cls.batched = kind, job, batched
        KINDS[kind] = cls

    def columns(self) -> dict[str, object]:
        """What a row of `work` stores of it."""
        return {"kind": self.kind, "job": self.job, "payload": self.model_dump_json(exclude_defaults=True)}

    def restarted(self) -> Self:
        """The same work from its beginning. Work that goes in batches keeps its cursor in `after`."""
        return self.model_validate(self.model_dump(exclude={"after"}))


def read_payload(kind: str, stored: str) -> Payload:
    return KINDS[kind].model_validate_json(stored)


class IndexMemories(Payload, kind="index_memories", job="index", batched=True):
    keys: list[int]


class MaskStored(Payload, kind="mask_stored", job="index"):
    """Mask the secrets in what the tenant's users already have. Each user has their own cursor."""


class ExtractFacts(Payload, kind="extract_facts", job="extract", batched=True):
    messages: list[int]


class ConsultModel(Payload, kind="consult_model", job="extract"):
    messages: list[int]


class LinkStatements(Payload, kind="link_statements", job="extract", batched=True):
    """It indexes them too, so that the index job's backlog says only when messages are searchable."""

    keys: list[int]


class LinkReply(Payload, kind="link_reply", job="extract"):
    reply: int


class Withdraw(Payload, kind="withdraw", job="extract"):
    request: int  # the message that asks to forget


class Reread(Payload, kind="reread", job="extract"):
    after: int = -1  # a message's key


class Reweigh(Payload, kind="reweigh", job="extract"):
    after: int = -1  # a memory's key


class CompressSession(Payload, kind="compress_session", job="compress"):
    session: int


class MarkSummary(Payload, kind="mark_summary", job="compress"):
    """Mark the observations whose turns have become outdated, and unmark those that hold again."""

    session: int


class ConsolidateUser(Payload, kind="consolidate_user", job="consolidate"):
    after: int = -1  # a memory's key


class ExpireUser(Payload, kind="expire_user", job="expire"):
    after: int = -1  # a message's key


class StartCompression(Payload, kind="start_compression", job="compress"):
    after: int = 0  # a user's id


class StartConsolidation(Payload, kind="start_consolidation", job="consolidate"):
    after: int = 0  # a user's id


class StartExpiry(Payload, kind="start_expiry", job="expire"):
    after: int = 0  # a user's id


class PurgeMemories(Payload, kind="purge_memories", job="purge"):
    keys: list[int]


class PurgeUser(Payload, kind="purge_user", job="purge"):
    owner: int


class ScrubDatabase(Payload, kind="scrub_database", job="purge"):
    """Remove what is left of deleted text from SQLite's files."""


class Reindex(Payload, kind="reindex", job="reindex"):
    after: int = -1  # a memory's key
    space: str | None = None  # only this model's workers may run it
    tenant: str | None = None
    outdated: bool = False  # make again only the signatures of an earlier version
    catch_up_at: float | None = None  # embed only what is missing, then drop the spaces unused since then

"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

revision = "1"
down_revision = None

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.String()
TIME = sa.DateTime(timezone=True)


def required(kind: TypeEngine[Any], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind: TypeEngine[Any], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def belongs_to(column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [target], ondelete="CASCADE")


def partial_index(name: str, table: str, columns: list[str], present: str) -> None:
    where = sa.text(f"{present} IS NOT NULL")
    op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)


def upgrade() -> None:
    op.create_table(
        "erasures",
        *required(TEXT, "tenant", "id"),
        *required(TIME, "at"),
        *required(TEXT, "user_digest"),
        *optional(TEXT, "session_digest", "message_digest"),
        *optional(BIG, "memory"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "keys",
        *required(TEXT, "tenant", "id", "digest", "label"),
        *required(sa.Boolean(), "read_only"),
        *optional(TEXT, "user_name"),
        *required(TIME, "created_at"),
        *optional(TIME, "revoked_at"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "skillfiles",
        *required(TEXT, "tenant", "name", "version", "path"),
        *required(sa.LargeBinary(), "content"),
        sa.PrimaryKeyConstraint("tenant", "name", "version", "path"),
    )
    op.create_table(
        "skills",
        *required(TEXT, "tenant", "name", "version", "description", "body"),
        *required(TIME, "added_at"),
        sa.PrimaryKeyConstraint("tenant", "name", "version"),
    )
    op.create_table(
        "spaces",
        *required(TEXT, "space", "model"),
        *required(sa.Integer(), "size"),
        *required(sa.Boolean(), "ready"),
        *optional(TIME, "seen_at", "count_after"),
        sa.PrimaryKeyConstraint("space"),
    )
    op.create_table(
        "tallies",
        *required(TEXT, "tenant", "name", "labels"),
        *required(sa.Double(), "value"),
        sa.PrimaryKeyConstraint("tenant", "name", "labels"),
    )
    op.create_table(
        "tenants",
        *required(TEXT, "tenant", "policy", "skills"),
        *optional(TEXT, "ranker"),
        sa.PrimaryKeyConstraint("tenant"),
    )
    op.create_table(
        "ticks", *required(TEXT, "job"), *required(TIME, "fired_at"), sa.PrimaryKeyConstraint("job")
    )
    op.create_table(
        "users",
        *required(TEXT, "tenant"),
        *required(BIG, "id"),
        *required(TEXT, "name"),
        *required(TIME, "created_at"),
        *required(sa.Integer(), "revision"),
        *optional(TEXT, "retention"),
        *required(TEXT, "skills"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("tenant", "name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "entities",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "id"),
        *required(TEXT, "name", "folded"),
        *optional(TEXT, "type", "description"),
        *required(sa.Boolean(), "curated"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "folded"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_entities_owner", "entities", ["owner"])
    op.create_table(
        "events",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "id", "memory"),
        *required(TEXT, "action", "actor"),
        *required(TIME, "at"),
        *required(TEXT, "detail"),
        *optional(TEXT, "text"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_memory", "events", ["memory"])
    op.create_index("ix_events_owner", "events", ["owner"])
    op.create_table(
        "memories",
        *required(TEXT, "tenant"),
        sa.Column("key", BIG, autoincrement=False, nullable=False),
        *required(BIG, "owner"),
        *required(TEXT, "kind", "form", "role"),
        *optional(TEXT, "speaker"),
        *required(TEXT, "tier", "status"),
        *required(sa.Integer(), "version"),
        *required(TIME, "at", "created_at", "used_at", "moved_at"),
        *optional(TIME, "expires_at", "valid_until"),
        *optional(BIG, "replaced_by"),
        *optional(TEXT, "slot"),
        *optional(sa.Integer(), "pin"),
        *optional(sa.Boolean(), "unindexed"),
        *optional(TEXT, "digest"),
        *required(TEXT, "meta", "sources"),
        *optional(TEXT, "quote"),
        *required(TEXT, "text"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_memories_by_age", "memories", ["owner", "created_at"])
    op.create_index("ix_memories_by_date", "memories", ["owner", "at", "key"])
    partial_index("ix_memories_by_digest", "memories", ["owner", "digest"], "digest")
    op.create_index("ix_memories_by_key", "memories", ["owner", "key"])
    partial_index("ix_memories_by_slot", "memories", ["owner", "slot"], "slot")
    op.create_index("ix_memories_by_use", "memories", ["owner", "tier", "used_at"])
    partial_index("ix_memories_expiring", "memories", ["owner", "expires_at"], "expires_at")
    partial_index("ix_memories_pinned", "memories", ["owner", "pin", "at"], "pin")
    partial_index("ix_memories_replaced", "memories", ["replaced_by"], "replaced_by")
    partial_index("ix_memories_unindexed", "memories", ["owner", "key"], "unindexed")
    op.create_table(
        "notes",
        *required(TEXT, "tenant"),
        *required(BIG, "owner"),
        *required(TEXT, "name"),
        *required(sa.Integer(), "version"),
        *required(TEXT, "text"),
        *required(TIME, "updated_at"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("owner", "name"),
    )
    op.create_table(
        "refusals",
        *required(TEXT, "tenant"),
        *required(BIG, "owner"),
        *required(TEXT, "digest"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("owner", "digest"),
    )
    op.create_table(
        "sessions",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "id"),
        *required(TEXT, "name"),
        *required(TIME, "created_at", "last_at"),
        *required(sa.Integer(), "next_turn", "unsummarised"),
        *required(TEXT, "summary"),
        *required(sa.Integer(), "summary_end"),
        *optional(BIG, "last_receipt"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sessions_owner", "sessions", ["owner"])
    op.create_table(
        "work",
        *required(TEXT, "tenant"),
        *required(BIG, "id"),
        *optional(BIG, "owner"),
        *required(TEXT, "job", "lane"),
        *optional(TEXT, "name"),
        *required(TEXT, "payload"),
        *required(TIME, "created_at", "due_at"),
        *required(sa.Integer(), "requests", "attempts"),
        *optional(TEXT, "lease"),
        *optional(TIME, "sent_at"),
        *required(sa.Boolean(), "failed"),
        *optional(TEXT, "error"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_work_due", "work", ["lane", "failed", "due_at"])
    op.create_index("ix_work_owner", "work", ["owner"])
    op.create_table(
        "lines",
        *required(TEXT, "tenant"),
        *required(BIG, "owner"),
        sa.Column("id", BIG, autoincrement=False, nullable=False),
        *optional(BIG, "memory"),
        *optional(sa.Integer(), "version"),
        *optional(BIG, "session"),
        *optional(TEXT, "observation"),
        *required(TEXT, "text"),
        belongs_to("memory", "memories.key"),
        belongs_to("owner", "users.id"),
        belongs_to("session", "sessions.id"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_lines_memory", "lines", ["memory"])
    op.create_index("ix_lines_owner", "lines", ["owner"])
    op.create_index("ix_lines_session", "lines", ["session"])
    op.create_table(
        "messages",
        *required(TEXT, "tenant"),
        sa.Column("key", BIG, autoincrement=False, nullable=False),
        *required(BIG, "owner", "session"),
        *required(TEXT, "name", "role", "step"),
        *optional(TEXT, "speaker", "digest"),
        *optional(sa.Boolean(), "quotes_memory"),
        *required(sa.Integer(), "chars", "tokens"),
        *required(TIME, "at", "created_at"),
        *required(TEXT, "content"),
        belongs_to("owner", "users.id"),
        belongs_to("session", "sessions.id"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("session", "name"),
    )
    op.create_index("ix_messages_by_key", "messages", ["owner", "key"])
    partial_index("ix_messages_quoting", "messages", ["owner"], "quotes_memory")
    op.create_table(
        "receipts",
        *required(TEXT, "tenant"),
        *required(BIG, "owner"),
        sa.Column("id", BIG, autoincrement=False, nullable=False),
        *required(BIG, "session"),
        *required(TIME, "at"),
        *required(TEXT, "layout", "reasons"),
        belongs_to("owner", "users.id"),
        belongs_to("session", "sessions.id"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_receipts_owner", "receipts", ["owner"])
    op.create_index("ix_receipts_session", "receipts", ["session"])
    op.create_table(
        "signatures",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "memory"),
        *required(TEXT, "space"),
        *required(sa.LargeBinary(), "signature"),
        belongs_to("memory", "memories.key"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("memory", "space"),
    )
    op.create_index("ix_signatures_owner", "signatures", ["owner"])
    op.create_table(
        "topics",
        *required(TEXT, "tenant"),
        *required(BIG, "memory"),
        sa.Column("term", BIG, autoincrement=False, nullable=False),
        *required(TIME, "at"),
        belongs_to("memory", "memories.key"),
        sa.PrimaryKeyConstraint("memory", "term"),
    )
    op.create_index("ix_topics_by_term", "topics", ["term", "at", "memory"])
    op.create_table(
        "uses",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "memory"),
        sa.Column("occasion", BIG, autoincrement=False, nullable=False),
        *required(sa.Double(), "score"),
        *required(TIME, "at"),
        belongs_to("memory", "memories.key"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("memory", "occasion"),
    )
    op.create_index("ix_uses_owner", "uses", ["owner"])
    op.create_table(
        "verdicts",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "memory"),
        *required(TEXT, "question", "judge"),
        *optional(BIG, "session"),
        *required(TEXT, "query"),
        *required(sa.Double(), "score"),
        *required(TIME, "at"),
        belongs_to("memory", "memories.key"),
        belongs_to("owner", "users.id"),
        belongs_to("session", "sessions.id"),
        sa.PrimaryKeyConstraint("memory", "question", "judge"),
    )
    op.create_index("ix_verdicts_owner", "verdicts", ["owner"])
    op.create_index("ix_verdicts_session", "verdicts", ["session"])
    op.create_table(
        "edges",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "id", "source", "target"),
        *required(TEXT, "type"),
        *optional(BIG, "message"),
        *required(TIME, "created_at"),
        belongs_to("message", "messages.key"),
        belongs_to("owner", "users.id"),
        belongs_to("source", "entities.id"),
        belongs_to("target", "entities.id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("source", "type", "target"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_edges_message", "edges", ["message"])
    op.create_index("ix_edges_owner", "edges", ["owner"])
    op.create_index("ix_edges_target", "edges", ["target"])
    op.create_table(
        "evidence",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "memory", "message"),
        *required(TEXT, "quote"),
        belongs_to("memory", "memories.key"),
        belongs_to("message", "messages.key"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("memory", "message"),
    )
    op.create_index("ix_evidence_message", "evidence", ["message"])
    op.create_index("ix_evidence_owner", "evidence", ["owner"])
    op.create_table(
        "proposals",
        *required(TEXT, "tenant"),
        *required(BIG, "owner", "id"),
        *optional(BIG, "message", "memory"),
        *required(TEXT, "digest", "type", "body", "reason"),
        *required(TIME, "created_at"),
        belongs_to("memory", "memories.key"),
        belongs_to("message", "messages.key"),
        belongs_to("owner", "users.id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "digest"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_proposals_memory", "proposals", ["memory"])
    op.create_index("ix_proposals_message", "proposals", ["message"])
    op.create_index("ix_proposals_owner", "proposals", ["owner"])

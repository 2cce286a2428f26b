"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("user_digest", sa.String(), nullable=False),
        sa.Column("session_digest", sa.String()),
        sa.Column("message_digest", sa.String()),
        sa.Column("memory", BIG),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "keys",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("user_name", sa.String()),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "skillfiles",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name", "version", "path"),
    )
    op.create_table(
        "skills",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("description", sa.String(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.Column("added_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name", "version"),
    )
    op.create_table(
        "spaces",
        sa.Column("space", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("ready", sa.Boolean(), nullable=False),
        sa.Column("seen_at", TIME),
        sa.Column("count_after", TIME),
        sa.PrimaryKeyConstraint("space"),
    )
    op.create_table(
        "tallies",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("labels", sa.String(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name", "labels"),
    )
    op.create_table(
        "tenants",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("policy", sa.String(), nullable=False),
        sa.Column("skills", sa.String(), nullable=False),
        sa.Column("ranker", sa.String()),
        sa.PrimaryKeyConstraint("tenant"),
    )
    op.create_table(
        "ticks",
        sa.Column("job", sa.String(), nullable=False),
        sa.Column("fired_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("job"),
    )
    op.create_table(
        "users",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("id", BIG, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("retention", sa.String()),
        sa.Column("skills", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("tenant", "name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "entities",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("id", BIG, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("folded", sa.String(), nullable=False),
        sa.Column("type", sa.String()),
        sa.Column("description", sa.String()),
        sa.Column("curated", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "folded"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_entities_owner"), "entities", ["owner"])
    op.create_table(
        "events",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("id", BIG, nullable=False),
        sa.Column("memory", BIG, nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("detail", sa.String(), nullable=False),
        sa.Column("text", sa.String()),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_events_memory"), "events", ["memory"])
    op.create_index(op.f("ix_events_owner"), "events", ["owner"])
    op.create_table(
        "memories",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("key", BIG, autoincrement=False, nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("form", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("speaker", sa.String()),
        sa.Column("tier", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("used_at", TIME, nullable=False),
        sa.Column("moved_at", TIME, nullable=False),
        sa.Column("expires_at", TIME),
        sa.Column("valid_until", TIME),
        sa.Column("replaced_by", BIG),
        sa.Column("slot", sa.String()),
        sa.Column("pin", sa.Integer()),
        sa.Column("unindexed", sa.Boolean()),
        sa.Column("digest", sa.String()),
        sa.Column("meta", sa.String(), nullable=False),
        sa.Column("sources", sa.String(), nullable=False),
        sa.Column("quote", sa.String()),
        sa.Column("text", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_memories_by_age", "memories", ["owner", "created_at"])
    op.create_index("ix_memories_by_date", "memories", ["owner", "at", "key"])
    op.create_index(
        "ix_memories_by_digest",
        "memories",
        ["owner", "digest"],
        sqlite_where=sa.text("digest IS NOT NULL"),
        postgresql_where=sa.text("digest IS NOT NULL"),
    )
    op.create_index("ix_memories_by_key", "memories", ["owner", "key"])
    op.create_index(
        "ix_memories_by_slot",
        "memories",
        ["owner", "slot"],
        sqlite_where=sa.text("slot IS NOT NULL"),
        postgresql_where=sa.text("slot IS NOT NULL"),
    )
    op.create_index("ix_memories_by_use", "memories", ["owner", "tier", "used_at"])
    op.create_index(
        "ix_memories_expiring",
        "memories",
        ["owner", "expires_at"],
        sqlite_where=sa.text("expires_at IS NOT NULL"),
        postgresql_where=sa.text("expires_at IS NOT NULL"),
    )
    op.create_index(
        "ix_memories_pinned",
        "memories",
        ["owner", "pin", "at"],
        sqlite_where=sa.text("pin IS NOT NULL"),
        postgresql_where=sa.text("pin IS NOT NULL"),
    )
    op.create_index(
        "ix_memories_replaced",
        "memories",
        ["replaced_by"],
        sqlite_where=sa.text("replaced_by IS NOT NULL"),
        postgresql_where=sa.text("replaced_by IS NOT NULL"),
    )
    op.create_index(
        "ix_memories_unindexed",
        "memories",
        ["owner", "key"],
        sqlite_where=sa.text("unindexed IS NOT NULL"),
        postgresql_where=sa.text("unindexed IS NOT NULL"),
    )
    op.create_table(
        "notes",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("owner", "name"),
    )
    op.create_table(
        "refusals",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("owner", "digest"),
    )
    op.create_table(
        "sessions",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("id", BIG, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("last_at", TIME, nullable=False),
        sa.Column("next_turn", sa.Integer(), nullable=False),
        sa.Column("unsummarised", sa.Integer(), nullable=False),
        sa.Column("summary", sa.String(), nullable=False),
        sa.Column("summary_end", sa.Integer(), nullable=False),
        sa.Column("last_receipt", BIG),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "name"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_sessions_owner"), "sessions", ["owner"])
    op.create_table(
        "work",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("id", BIG, nullable=False),
        sa.Column("owner", BIG),
        sa.Column("job", sa.String(), nullable=False),
        sa.Column("lane", sa.String(), nullable=False),
        sa.Column("name", sa.String()),
        sa.Column("payload", sa.String(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("requests", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("lease", sa.String()),
        sa.Column("sent_at", TIME),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("error", sa.String()),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_work_due", "work", ["lane", "failed", "due_at"])
    op.create_index(op.f("ix_work_owner"), "work", ["owner"])
    op.create_table(
        "lines",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("id", BIG, autoincrement=False, nullable=False),
        sa.Column("memory", BIG),
        sa.Column("version", sa.Integer()),
        sa.Column("session", BIG),
        sa.Column("observation", sa.String()),
        sa.Column("text", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["session"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_lines_memory"), "lines", ["memory"])
    op.create_index(op.f("ix_lines_owner"), "lines", ["owner"])
    op.create_index(op.f("ix_lines_session"), "lines", ["session"])
    op.create_table(
        "messages",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("key", BIG, autoincrement=False, nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("session", BIG, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("step", sa.String(), nullable=False),
        sa.Column("speaker", sa.String()),
        sa.Column("digest", sa.String()),
        sa.Column("quotes_memory", sa.Boolean()),
        sa.Column("chars", sa.Integer(), nullable=False),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("content", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["session"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("session", "name"),
    )
    op.create_index("ix_messages_by_key", "messages", ["owner", "key"])
    op.create_index(
        "ix_messages_quoting",
        "messages",
        ["owner"],
        sqlite_where=sa.text("quotes_memory IS NOT NULL"),
        postgresql_where=sa.text("quotes_memory IS NOT NULL"),
    )
    op.create_table(
        "receipts",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("id", BIG, autoincrement=False, nullable=False),
        sa.Column("session", BIG, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("layout", sa.String(), nullable=False),
        sa.Column("reasons", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["session"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_receipts_owner"), "receipts", ["owner"])
    op.create_index(op.f("ix_receipts_session"), "receipts", ["session"])
    op.create_table(
        "signatures",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("memory", BIG, nullable=False),
        sa.Column("space", sa.String(), nullable=False),
        sa.Column("signature", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory", "space"),
    )
    op.create_index(op.f("ix_signatures_owner"), "signatures", ["owner"])
    op.create_table(
        "topics",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("memory", BIG, nullable=False),
        sa.Column("term", BIG, autoincrement=False, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory", "term"),
    )
    op.create_index("ix_topics_by_term", "topics", ["term", "at", "memory"])
    op.create_table(
        "uses",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("memory", BIG, nullable=False),
        sa.Column("occasion", BIG, autoincrement=False, nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory", "occasion"),
    )
    op.create_index(op.f("ix_uses_owner"), "uses", ["owner"])
    op.create_table(
        "verdicts",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("memory", BIG, nullable=False),
        sa.Column("question", sa.String(), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("session", BIG),
        sa.Column("query", sa.String(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["session"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory", "question", "judge"),
    )
    op.create_index(op.f("ix_verdicts_owner"), "verdicts", ["owner"])
    op.create_index(op.f("ix_verdicts_session"), "verdicts", ["session"])
    op.create_table(
        "edges",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("id", BIG, nullable=False),
        sa.Column("source", BIG, nullable=False),
        sa.Column("target", BIG, nullable=False),
        sa.Column("type", sa.String(), nullable=False),
        sa.Column("message", BIG),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["message"], ["messages.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["source"], ["entities.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["target"], ["entities.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("source", "type", "target"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_edges_message"), "edges", ["message"])
    op.create_index(op.f("ix_edges_owner"), "edges", ["owner"])
    op.create_index(op.f("ix_edges_target"), "edges", ["target"])
    op.create_table(
        "evidence",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("memory", BIG, nullable=False),
        sa.Column("message", BIG, nullable=False),
        sa.Column("quote", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message"], ["messages.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory", "message"),
    )
    op.create_index(op.f("ix_evidence_message"), "evidence", ["message"])
    op.create_index(op.f("ix_evidence_owner"), "evidence", ["owner"])
    op.create_table(
        "proposals",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, nullable=False),
        sa.Column("id", BIG, nullable=False),
        sa.Column("message", BIG),
        sa.Column("memory", BIG),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("type", sa.String(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message"], ["messages.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "digest"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_proposals_memory"), "proposals", ["memory"])
    op.create_index(op.f("ix_proposals_message"), "proposals", ["message"])
    op.create_index(op.f("ix_proposals_owner"), "proposals", ["owner"])

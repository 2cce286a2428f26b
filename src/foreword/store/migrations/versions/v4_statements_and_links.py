"""Statements get a category and links, times keep their offset, and a model keeps its heads."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for table in ("users", "messages", "memories"):
        op.add_column(table, sa.Column("utc_offset", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("memories", sa.Column("category", sa.String()))
    op.add_column("memories", sa.Column("worth", sa.Double()))
    op.add_column("memories", sa.Column("change", sa.Double()))
    op.add_column("memories", sa.Column("subject", sa.String()))
    for column in ("category", "subject"):
        where = sa.column(column).is_not(None)
        columns = ["owner", column, "at"]
        op.create_index(
            f"ix_memories_by_{column}", "memories", columns, sqlite_where=where, postgresql_where=where
        )
    op.add_column("spaces", sa.Column("heads", sa.LargeBinary()))
    op.create_table(
        "links",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("memory", BIG, sa.ForeignKey("memories.key", ondelete="CASCADE"), primary_key=True),
        sa.Column(
            "other", BIG, sa.ForeignKey("memories.key", ondelete="CASCADE"), primary_key=True, index=True
        ),
        sa.Column("kind", sa.String(), primary_key=True),
        sa.Column("strength", sa.Double(), nullable=False),
    )

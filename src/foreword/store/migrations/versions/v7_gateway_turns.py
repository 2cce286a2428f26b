"""The gateway's notes on the turns that it stores."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "turns",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("id", BIG, primary_key=True),
        sa.Column("message", BIG, sa.ForeignKey("messages.key", ondelete="SET NULL"), unique=True),
        sa.Column("mark", BIG, nullable=False),
        sa.Column("chain", BIG, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("is_reply", sa.Boolean(), nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("tip", sa.Boolean(), nullable=False),
        sa.Column("twins", sa.Integer(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_turns_by_mark", "turns", ["mark", "id"])
    op.create_index("ix_turns_by_chain", "turns", ["chain", "tip", "id"])
    op.create_table(
        "aliases",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("digest", BIG, primary_key=True, autoincrement=False),
        sa.Column("mark", BIG, nullable=False),
        sa.Column("turn", BIG, sa.ForeignKey("turns.id", ondelete="SET NULL"), index=True),
    )

"""Work is found by tenant and user, and is no longer sent row by row."""

from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.drop_column("work", "sent_at")
    op.create_index("ix_work_turns", "work", ["lane", "failed", "tenant", "owner", "due_at"])

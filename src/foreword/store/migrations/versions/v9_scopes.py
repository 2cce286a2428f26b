"""Sessions, memories, proposals and keys may have a scope, and messages an author and metadata."""

import sqlalchemy as sa
from alembic import op

revision = "9"
down_revision = "8"


def upgrade() -> None:
    for table in ("sessions", "memories", "proposals", "keys"):
        op.add_column(table, sa.Column("scope", sa.String()))
    op.add_column("messages", sa.Column("author", sa.String()))
    op.add_column("messages", sa.Column("meta", sa.String()))

"""A store remembers the embedding model that its operator chose for it."""

import sqlalchemy as sa
from alembic import op

revision = "10"
down_revision = "9"


def upgrade() -> None:
    op.add_column("spaces", sa.Column("chosen_at", sa.DateTime(timezone=True)))

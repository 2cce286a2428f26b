"""A signature gets a version, and there is only one way to scrub."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("signatures", sa.Column("version", sa.Integer(), nullable=False, server_default="1"))
    op.create_index("ix_signatures_by_version", "signatures", ["space", "version"])
    op.execute("UPDATE work SET payload = '{}' WHERE kind = 'scrub_database'")

"""Work remembers the spans that queued it."""

import sqlalchemy as sa
from alembic import op

revision = "12"
down_revision = "11"


def upgrade() -> None:
    op.add_column("work", sa.Column("causes", sa.String()))

"""Every user's memories are queued for masking, and a user's own key gets horizons of its own."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("users", sa.Column("chosen_retention", sa.String()))
    op.add_column("users", sa.Column("mask_after", BIG))
    op.add_column("sessions", sa.Column("secret_turns", sa.String(), nullable=False, server_default="[]"))
    waiting = sa.text("mask_after IS NOT NULL")
    op.create_index("ix_users_unmasked", "users", ["tenant"], sqlite_where=waiting, postgresql_where=waiting)
    op.execute("UPDATE users SET mask_after = -1")
    queue = sa.text(
        "INSERT INTO work (tenant, job, kind, lane, name, payload, created_at, due_at, requests, attempts, "
        "failed) SELECT tenant, 'index', 'mask_stored', 'backfill', 'mask_stored:' || tenant, '{}', "
        ":now, min(created_at), 0, 0, false FROM users GROUP BY tenant"
    )
    op.execute(queue.bindparams(sa.bindparam("now", datetime.now(UTC), sa.DateTime(timezone=True))))

"""Pins get finer steps, linking takes the place of topics, and every user's messages are read again."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.drop_table("topics")
    op.execute(
        "UPDATE memories SET pin = CASE pin WHEN 5 THEN 8 WHEN 4 THEN 6 WHEN 3 THEN 5 WHEN 2 THEN 3 ELSE "
        "4 END "
        "WHERE pin IS NOT NULL"
    )
    # Reading again ends by linking every fact, and a fact is indexed as it is linked.
    op.execute("DELETE FROM work WHERE kind = 'compare_memory'")
    op.execute("UPDATE work SET kind = 'link_statements' WHERE kind = 'index_facts'")
    op.execute("UPDATE work SET kind = 'link_reply' WHERE kind = 'mark_reply'")
    queue = sa.text(
        "INSERT INTO work (tenant, owner, job, kind, lane, name, payload, created_at, due_at, requests, "
        "attempts, failed) SELECT tenant, id, 'extract', 'reread', 'backfill', 'reread:' || id, '{}', "
        ":now, created_at, 0, 0, false FROM users"
    )
    op.execute(queue.bindparams(sa.bindparam("now", datetime.now(UTC), sa.DateTime(timezone=True))))

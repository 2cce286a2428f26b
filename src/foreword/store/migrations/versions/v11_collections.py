"""A row of `users` may be a collection, a memory may be a document's passage, and keys have grants."""

import sqlalchemy as sa
from alembic import op

revision = "11"
down_revision = "10"


def upgrade() -> None:
    op.add_column("users", sa.Column("collection", sa.String()))
    op.add_column("keys", sa.Column("grants", sa.String()))
    op.add_column("erasures", sa.Column("document_digest", sa.String()))
    for name in ("collection", "document", "section"):
        op.add_column("memories", sa.Column(name, sa.String()))
    op.add_column("memories", sa.Column("position", sa.Integer()))
    for name, table, columns, present in (
        ("ix_users_collections", "users", ["tenant", "collection"], "collection"),
        ("ix_memories_by_document", "memories", ["owner", "document", "position"], "document"),
    ):
        where = sa.column(present).is_not(None)
        op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)

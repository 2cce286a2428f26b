"""Work names its kind, a use's occasion becomes three columns, and a refusal gets a version."""

from datetime import date

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# Revision 1 told the kinds of a job apart by a key of the payload, and then by whether the row had an owner.
KIND_BY_KEY = [
    ("index", "keys", "index_memories"),
    ("extract", "keys", "index_facts"),
    ("extract", "messages", "extract_facts"),
    ("extract", "memory", "compare_memory"),
    ("extract", "reply", "mark_reply"),
    ("compress", "session", "compress_session"),
    ("compress", "remark", "mark_summary"),
    ("purge", "keys", "purge_memories"),
    ("purge", "owner", "purge_user"),
    ("purge", "rewrite", "scrub_database"),
]
KIND_WITH_OWNER = {"consolidate": "consolidate_user", "expire": "expire_user"}
KIND_OTHERWISE = {
    "compress": "start_compression",
    "consolidate": "start_consolidation",
    "expire": "start_expiry",
    "reindex": "reindex",
}

# An occasion was a session's id or minus a day's ordinal, less this much for a complaint.
COMPLAINT = 1 << 40
FIRST_DAY = date(1900, 1, 1).toordinal()  # an earlier day stood for an imported use whose session was gone
DATE_OF_OCCASION = {
    "sqlite": "date(1721424.5 - occasion)",  # from a Julian day
    "postgresql": "DATE '0001-01-01' + CAST(-occasion - 1 AS integer)",
}


def upgrade() -> None:
    _name_kinds()
    _unpack_occasions()
    op.add_column("refusals", sa.Column("version", sa.Integer(), nullable=False, server_default="1"))


def _name_kinds() -> None:
    op.add_column("work", sa.Column("kind", sa.String(), nullable=False, server_default=""))
    texts = (sa.column(name, sa.String()) for name in ("job", "kind", "name", "payload"))
    work = sa.table("work", sa.column("owner"), *texts)
    owner, job, kind, name, payload = work.c
    kinds = sa.case(
        *(((job == old) & payload.contains(f'"{key}":'), new) for old, key, new in KIND_BY_KEY),
        *(((job == old) & owner.is_not(None), new) for old, new in KIND_WITH_OWNER.items()),
        *((job == old, new) for old, new in KIND_OTHERWISE.items()),
    )
    op.execute(work.update().values(kind=kinds))
    op.execute(work.update().values(name=kind + sa.func.substr(name, sa.func.length(job) + 1)))
    op.execute(
        work.update()
        .where(kind == "mark_summary")
        .values(
            payload=sa.func.replace(payload, "remark", "session"),
            name=sa.func.replace(sa.func.replace(name, '{"remark":', ""), "}", ""),
        )
    )


def _unpack_occasions() -> None:
    is_complaint = f"occasion < {-COMPLAINT // 2}"
    op.execute(
        f"CREATE TABLE old_uses AS SELECT tenant, owner, memory, score, at, {is_complaint} AS complaint, "
        f"occasion + CASE WHEN {is_complaint} THEN {COMPLAINT} ELSE 0 END AS occasion FROM uses"
    )
    op.drop_table("uses")
    op.create_table(
        "uses",
        sa.Column("tenant", sa.String(), nullable=False),
        sa.Column("owner", BIG, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("id", BIG, primary_key=True),
        sa.Column("memory", BIG, sa.ForeignKey("memories.key", ondelete="CASCADE"), nullable=False),
        sa.Column("session", BIG),
        sa.Column("day", sa.Date()),
        sa.Column("complaint", sa.Boolean(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("memory", "session", "complaint"),
        sa.UniqueConstraint("memory", "day", "complaint"),
        sqlite_autoincrement=True,
    )
    day = DATE_OF_OCCASION[op.get_bind().dialect.name]
    op.execute(
        "INSERT INTO uses (tenant, owner, memory, session, day, complaint, score, at) "
        "SELECT tenant, owner, memory, CASE WHEN occasion > 0 THEN occasion END, "
        f"CASE WHEN -occasion >= {FIRST_DAY} THEN {day} END, complaint, score, at "
        "FROM old_uses ORDER BY memory, occasion"
    )
    op.drop_table("old_uses")
    op.create_index("ix_uses_owner", "uses", ["owner"])

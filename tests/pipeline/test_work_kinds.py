"""Every kind of work has its handler, and what schema revision 1 had packed is unpacked."""

from contextlib import closing
from datetime import UTC, date, datetime
from typing import get_args, get_type_hints

import sqlalchemy as sa

from foreword.jobs.handlers import HANDLERS
from foreword.store import payloads, tables
from foreword.store.migrations import migrate
from foreword.store.postgresql import PostgreSQL
from foreword.store.sqlite import SQLite
from foreword.store.upgrade import upgrade

DAY = date(2026, 3, 1)
COMPLAINT = 1 << 40
OLD_WORK = [  # job, owner, name, payload; then the new kind and name
    ("index", 1, None, '{"keys":[4]}', "index_memories", None),
    ("extract", 1, None, '{"keys":[4]}', "link_statements", None),
    ("extract", 1, None, '{"messages":[4]}', "extract_facts", None),
    ("extract", 1, None, '{"memory":4}', None, None),  # reading again links every fact
    ("extract", 1, None, '{"reply":4}', "link_reply", None),
    ("compress", 1, "compress:7", '{"session":7}', "compress_session", "compress_session:7"),
    ("compress", 1, 'compress:{"remark":7}', '{"remark":7}', "mark_summary", "mark_summary:7"),
    ("compress", None, "compress:tenant:", '{"after":9}', "start_compression", "start_compression:tenant:"),
    (
        "consolidate",
        None,
        "consolidate:tenant:a",
        "{}",
        "start_consolidation",
        "start_consolidation:tenant:a",
    ),
    ("consolidate", 1, "consolidate:1", '{"after":9}', "consolidate_user", "consolidate_user:1"),
    ("expire", None, "expire:tenant:", "{}", "start_expiry", "start_expiry:tenant:"),
    ("expire", 1, "expire:1", "{}", "expire_user", "expire_user:1"),
    ("purge", None, None, '{"keys":[4]}', "purge_memories", None),
    ("purge", None, None, '{"owner":2}', "purge_user", None),
    ("purge", None, "purge:True:a", '{"rewrite":true}', "scrub_database", "scrub_database:True:a"),
    ("reindex", None, "reindex:x", '{"space":"x","catch_up_at":1.5,"after":9}', "reindex", "reindex:x"),
]
OLD_OCCASIONS = {  # the new session, day and complaint
    7: (7, None, False),
    7 - COMPLAINT: (7, None, True),
    -DAY.toordinal(): (None, DAY, False),
    -DAY.toordinal() - COMPLAINT: (None, DAY, True),
    -1: (None, None, False),
    -2: (None, None, False),
}


def test_each_kind_has_a_handler_that_takes_it():
    assert set(HANDLERS) == set(payloads.KINDS.values())
    for kind, handler in HANDLERS.items():
        hints = get_type_hints(handler)
        [taken] = get_args(get_args(hints["items"])[0] if kind.batched else hints["item"])
        assert issubclass(kind, taken), kind


def test_work_that_starts_over_loses_only_its_cursor():
    assert payloads.Reindex(after=9, tenant="a").restarted() == payloads.Reindex(tenant="a")


def insert(connection, name, /, **values):
    """A row of the table as it stands, with fillers in its other required columns."""
    table = sa.Table(name, sa.MetaData(), autoload_with=connection)
    fillers = {str: "a", int: 1, float: 1.0, bool: False, datetime: datetime.now(UTC)}
    needed = [
        column for column in table.c if not column.nullable and column is not table.autoincrement_column
    ]
    required = {column.name: fillers[column.type.python_type] for column in needed}
    connection.execute(table.insert(), required | values)


def test_the_work_uses_and_refusals_of_revision_1_are_converted(tmp_path, blank_database_url):
    with closing(PostgreSQL(blank_database_url) if blank_database_url else SQLite(tmp_path / "old.db")) as db:
        with db.pool.begin() as connection:
            migrate(connection, "1")
            for table in ("users", "memories", "refusals"):
                insert(connection, table)
            for job, owner, name, payload, _, _ in OLD_WORK:
                insert(connection, "work", job=job, owner=owner, name=name, payload=payload)
            for score, occasion in enumerate(OLD_OCCASIONS):
                insert(connection, "uses", occasion=occasion, score=score)
        upgrade(db)
        with db.read() as connection:
            work = connection.execute(tables.work.select().where(tables.work.c.id <= len(OLD_WORK))).all()
            uses = connection.execute(tables.uses.select().order_by("score")).all()
            assert connection.scalar(sa.select(tables.refusals.c.version)) == 1
    kept = {n: old[4:] for n, old in enumerate(OLD_WORK, 1) if old[4]}
    assert {row.id: (row.kind, row.name) for row in work} == kept
    assert all(payloads.read_payload(row.kind, row.payload).job == row.job for row in work)
    assert [(use.session, use.day, use.complaint) for use in uses] == list(OLD_OCCASIONS.values())

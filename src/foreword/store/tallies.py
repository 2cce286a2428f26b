"""Counters kept in SQL, so that they are right across processes and restarts."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import Connection, select, text

from foreword.store.tables import tallies

Counts = Mapping[tuple[str, str, str], float]  # (tenant, name, comma-separated label values): amount

LAST_SUCCESS = "job_last_success"  # a time, which is set where the others are added to

# As text, because SQLAlchemy compiles its own upserts afresh for each call.
_ADD = text(
    "INSERT INTO tallies (tenant, name, labels, value) VALUES (:tenant, :name, :labels, :value) "
    "ON CONFLICT (tenant, name, labels) DO UPDATE SET value = "
    f"CASE WHEN excluded.name = '{LAST_SUCCESS}' THEN 0 ELSE tallies.value END + excluded.value"
)


def tally(connection: Connection, counts: Counts) -> None:
    """Add to the counters. Rows are locked in sorted order."""
    rows = [
        {"tenant": tenant, "name": name, "labels": labels, "value": float(value)}
        for (tenant, name, labels), value in sorted(counts.items())
    ]
    if rows:
        connection.execute(_ADD, rows)


def spent_this_month(connection: Connection, tenant: str, now: datetime) -> float:
    """Dollars on Claude."""
    month = (tallies.c.name == "spend") & (tallies.c.labels == f"{now:%Y-%m}")
    return connection.scalar(select(tallies.c.value).where(tallies.c.tenant == tenant, month)) or 0

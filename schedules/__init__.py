"""When each job runs, in UTC."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from foreword.contracts.jobs import Nightly


class At(NamedTuple):
    """Every day, or with no hour, every hour."""

    minute: int
    hour: int | None = None

    def latest(self, now: datetime) -> datetime:
        """The last time that it came."""
        due = now.astimezone(UTC).replace(minute=self.minute, second=0, microsecond=0)
        if self.hour is None:
            return due - timedelta(hours=due > now)
        due = due.replace(hour=self.hour)
        return due - timedelta(days=due > now)


SCHEDULE: dict[Nightly, At] = {
    "consolidate": At(hour=3, minute=0),
    # Writes queue compression themselves; this run reopens sessions whose compression had failed.
    "compress": At(hour=2, minute=0),
    # Reads already leave out what has expired, so this bounds only how long it stays on disk.
    "expire": At(minute=30),
}
SWEEP_SECONDS = 5
CATCH_UP_SECONDS = 60  # how often beat asks whether one of those times was missed

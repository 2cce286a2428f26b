"""When each job runs, in UTC."""

from celery.schedules import crontab

from foreword.contracts.jobs import Nightly

SCHEDULE: dict[Nightly, crontab] = {
    "consolidate": crontab(hour=3, minute=0),
    # Writes queue compression themselves; this run reopens sessions whose compression had failed.
    "compress": crontab(hour=2, minute=0),
    # Reads already leave out what has expired, so this bounds only how long it stays on disk.
    "expire": crontab(minute=30),
}
SWEEP_SECONDS = 5
CATCH_UP_SECONDS = 60  # how often beat asks whether one of those times was missed

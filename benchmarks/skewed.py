"""`python -m foreword`, on a clock that is ahead by the seconds in the file `skew` of the working folder."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from celery import Celery

from foreword import engine
from foreword.cli import main


class Skewed(datetime):
    @classmethod
    def now(cls, tz=UTC):
        return datetime.now(tz) + timedelta(seconds=float(Path("skew").read_text() or 0))


if __name__ == "__main__":
    Path("skew").touch()
    engine.datetime = Skewed
    Celery.now = lambda app: Skewed.now()
    main()

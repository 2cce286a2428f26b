"""Times as files spell them, in RFC 3339. An offset stays as it was written, and nothing is guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from foreword.errors import Invalid

_EPOCH = re.compile(r"\d{9,19}(\.\d+)?")
_NUMBER = re.compile(r"[\d.,]+")
_BEFORE_OFFSET = re.compile(r"(GMT|UTC) ?(?=[+-])")  # dateutil would turn the offset's sign around
_LATEST_EPOCH_SECONDS = 10**10
_MOST_CHARS = 80


@dataclass(frozen=True)
class Times:
    zone: tzinfo | None = None  # of times that name none
    day_first: bool | None = None  # in a date such as 01/02/2024

    def read(self, given: object, place: str) -> str | None:
        if not given or not (text := str(given).strip()):
            return None
        try:
            moment = self._parse(text[:_MOST_CHARS], place)
        except (ValueError, ArithmeticError):
            raise Invalid(f"{place}: is not a time: write it as 2024-03-01T09:00:00+01:00") from None
        if not (moment.tzinfo or self.zone):
            raise Invalid(f"{place}: {text} has no time zone: import with --timezone, such as --timezone UTC")
        return moment.replace(tzinfo=moment.tzinfo or self.zone).isoformat()

    def _parse(self, text: str, place: str) -> datetime:
        if _EPOCH.fullmatch(text):
            seconds = float(text)
            while seconds > _LATEST_EPOCH_SECONDS:  # milliseconds, or finer
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC).astimezone(self.zone or UTC)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if _NUMBER.fullmatch(text) and text.count(".") != 2:
            raise ValueError
        orders = [True, False] if self.day_first is None else [self.day_first]
        readings = {_spelled(text, order and not text[:4].isdigit(), 1) for order in orders}
        if _spelled(text, False, 1) != _spelled(text, False, 2):  # a part of the date is missing
            raise ValueError
        if len(readings) > 1:
            raise Invalid(f"{place}: {text} can be two dates: import with --day-first or --month-first")
        return readings.pop()


def _spelled(text: str, day_first: bool, missing: int) -> datetime:
    default = datetime(2000 + missing, missing, missing)  # noqa: DTZ001
    return parser.parse(_BEFORE_OFFSET.sub("", text), default=default, dayfirst=day_first, tzinfos=_zone)


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is None and name:  # CST and IST each name several zones
        raise ValueError
    return None if offset is None else timezone(timedelta(seconds=offset))

"""Find the days that a text speaks of: "3 May 2024", "last March", "two weeks ago", "yesterday"."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from foreword.text.date_words import Parts, read_other_languages


class Period(NamedTuple):
    first: date
    last: date


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_COUNTS = {word: n for n, word in enumerate(_NUMBERS, 1)} | {"a": 1, "couple": 2, "few": 3, "several": 4}
_DAYS_AWAY = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "tomorrow": 1,
}
_DIRECTIONS = {"last": -1, "past": -1, "this": 0, "next": 1}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DIRECTION = rf"(?P<direction>{'|'.join(_DIRECTIONS)})"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_WEEKDAY = r"(?P<weekday>(?:mon|tues?|wednes|thurs?|fri|satur|sun)(?:day)?)"
_UNIT = r"(?P<unit>day|weekend|week|month|year)"

# "This may take a while": the verb is in lower case, and another verb follows it.
_MODAL_MAY = re.compile(
    r"(\b(?:in|of|during|since|last|next|early|late|mid|\d+(?:st|nd|rd|th)|(?:on|by|until) \d+) may\b)"
    r"|\bmay(?= (?!(?:and|at|to|in|or|i|we)\b)[a-z])"
)


def on_clock(moment: datetime, utc_offset: int) -> datetime:
    """The moment as a clock that is so many minutes ahead of UTC shows it."""
    return moment.astimezone(timezone(timedelta(minutes=utc_offset)))


def offset_of(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(minutes=1)


def periods(text: str, today: date) -> list[Period]:
    """The periods that `text` names, read on the day `today`, the most exact forms first."""
    text = (_MODAL_MAY.sub(r"\1", text) if "may " in text else text).lower()
    others, text = read_other_languages(text)
    said: list[tuple[Callable[[Parts, date], Period], Parts]] = [(_any_form, parts) for parts in others]
    cued = {cue: any(map(text.__contains__, cue)) for cue in _CUES}
    for cue, pattern, read in _FORMS:
        if cued[cue]:
            said += [(read, match.groupdict("")) for match in pattern.finditer(text)]
            text = pattern.sub("|", text)
    found = []
    for read, parts in said:
        with suppress(ValueError, OverflowError):  # 30 February, or a year that the calendar lacks
            found.append(read(parts, today))
    return found


def _months(year: int, month: int, count: int = 1) -> Period:
    """`count` whole months from `month`, which may lie outside 1 to 12."""
    first_year, first = divmod(year * 12 + month - 1, 12)
    last_year, last = divmod(year * 12 + month + count - 2, 12)
    days = calendar.monthrange(last_year, last + 1)[1]
    return Period(date(first_year, first + 1, 1), date(last_year, last + 1, days))


def _days(first: date, count: int = 1) -> Period:
    return Period(first, first + timedelta(count - 1))


def _month_number(month: str) -> int:
    return int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1


def _calendar_day(parts: Parts, today: date) -> Period:
    month = _month_number(parts["month"])
    year = parts["year"] or today.year - (month > today.month + 3) + (month < today.month - 8)
    return _days(date(int(year), month, int(parts["day"])))


def _month_or_season(parts: Parts, today: date) -> Period:
    month, count = (_SEASONS[parts["season"]], 3) if "season" in parts else (_month_number(parts["month"]), 1)
    if parts.get("year"):
        return _months(int(parts["year"]), month, count)
    years = [_months(today.year + offset, month, count) for offset in range(-2, 2)]
    match parts.get("direction"):
        case "last" | "past":
            return max(period for period in years if period.last < today)
        case "next":
            return min(period for period in years if period.first > today)
        case "this":
            return min(years, key=lambda period: abs(period.first - today))
    return max(period for period in years if period.first <= today)


def _unit_away(unit: str, count: int, today: date) -> Period:
    monday = today - timedelta(today.weekday())
    match unit:
        case "day":
            return _days(today + timedelta(count))
        case "weekend":
            return _days(monday + timedelta(7 * count + 5), 2)
        case "week":
            return _days(monday + timedelta(7 * count), 7)
        case "month":
            return _months(today.year, today.month + count)
    return _months(today.year + count, 1, 12)


def _ago(parts: Parts, today: date) -> Period:
    return _unit_away(parts["unit"], -(_COUNTS.get(parts["count"]) or int(parts["count"])), today)


def _adjacent(parts: Parts, today: date) -> Period:
    return _unit_away(parts["unit"], _DIRECTIONS[parts["direction"]], today)


def _weekday(parts: Parts, today: date) -> Period:
    ahead = (_WEEKDAYS.index(parts["weekday"][:3]) - today.weekday()) % 7
    return _days(today + timedelta(ahead - 7 if _DIRECTIONS[parts["direction"]] < 0 else ahead or 7))


def _named_day(parts: Parts, today: date) -> Period:
    return _days(today + timedelta(_DAYS_AWAY[parts["name"]]))


def _year(parts: Parts, today: date) -> Period:
    return _months(int(parts["year"]), 1, 12)


def _any_form(parts: Parts, today: date) -> Period:
    """`days`, `weeks`, `months` and `years` say how many of them away, and other parts narrow that."""
    if "days" in parts:
        return _unit_away("day", int(parts["days"]), today)
    if "weeks" in parts:
        week = _unit_away("weekend" if "weekend" in parts else "week", int(parts["weeks"]), today)
        return (
            _days(week.first + timedelta(_WEEKDAYS.index(parts["weekday"]))) if "weekday" in parts else week
        )
    if "months" in parts:
        month = _unit_away("month", int(parts["months"]), today)
        return _days(month.first.replace(day=int(parts["day"]))) if "day" in parts else month
    parts = {"year": str(today.year + int(parts["years"])) if "years" in parts else ""} | parts
    if int(parts.get("month", 1)) > 12:
        raise ValueError("no such month")
    return next((read for part, read in _READERS if part in parts), _year)(parts, today)


_READERS = [
    ("day", _calendar_day),
    ("month", _month_or_season),
    ("season", _month_or_season),
    ("weekday", _weekday),
    ("count", _ago),
    ("unit", _adjacent),
]
_CENTURIES = ["19", "20"]
# Each form has cues, one of which any match contains: looking for them is far cheaper than the pattern.
_FORMS: list[tuple[tuple[str, ...], re.Pattern[str], Callable[[Parts, date], Period]]] = [
    (tuple(cues), re.compile(rf"\b{pattern}\b", re.ASCII), read)
    for cues, pattern, read in [
        (_CENTURIES, rf"{_YEAR}[-/年](?P<month>\d\d?)[-/月](?P<day>\d\d?)(?:t\d\d)?", _calendar_day),
        (_MONTHS, rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar_day),
        (_MONTHS, rf"{_MONTH}\.? {_DAY}(?:, ?| )?{_YEAR}?", _calendar_day),
        (_MONTHS, rf"{_MONTH},? (?:of )?{_YEAR}", _month_or_season),
        (_SEASONS, rf"{_SEASON} (?:of )?{_YEAR}", _month_or_season),
        (_MONTHS, rf"(?:{_DIRECTION}|in|during|since|of|early|late|mid|about)[ -]{_MONTH}", _month_or_season),
        (_SEASONS, rf"(?:{_DIRECTION}|(?:in|during|over)(?: the)?) {_SEASON}", _month_or_season),
        (["ago"], rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?:of )?{_UNIT}s? ago", _ago),
        (_DAYS_AWAY, rf"(?P<name>{'|'.join(_DAYS_AWAY)})", _named_day),
        (_DIRECTIONS, rf"{_DIRECTION} {_WEEKDAY}", _weekday),
        (_DIRECTIONS, rf"{_DIRECTION} {_UNIT}", _adjacent),
        (_CENTURIES, rf"(?:in|during|since|of) {_YEAR}", _year),
    ]
]
_CUES = {cues for cues, _, _ in _FORMS}

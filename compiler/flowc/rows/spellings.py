"""The ways in which people and spreadsheets write numbers and dates.

Each function gives every reading that the text can have, by the convention that it
would take. It is for the caller to settle which convention holds.
"""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Literal

Mark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]
MARKS: tuple[Mark, ...] = (".", ",")
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")

_SPACES = "[ '’\u00a0\u202f\u2009]"
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-+−]?)(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}"
        rf"(?:(?:[{other}][0-9]{{3}})+|(?:{_SPACES}[0-9]{{3}})+))"
        rf"(?:[{mark}](?P<part>[0-9]+))?(?P<power>[eE][-+]?[0-9]{{1,3}})?"
    )
    for mark, other in zip(MARKS, reversed(MARKS))
}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_YEAR_FIRST = re.compile(r"([0-9]{4})([-/.]?)([0-9]{2}|(?<=[-/.])[0-9])\2([0-9]{1,2})")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4})")
_DAY, _MONTH = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_WORDED = [
    re.compile(rf"(?:[a-z]{{3,9}}, )?{form},?[ -](?P<year>[0-9]{{4}})", re.IGNORECASE)
    for form in (f"{_DAY}[ -]{_MONTH}", f"{_MONTH} {_DAY}")
]
_TIME = re.compile(
    r"(?P<date>.+?)(?:T|,? +)(?P<hour>[0-9]{1,2})"
    r"(?P<rest>:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?)"
    r"\s?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)?",
    re.IGNORECASE,
)


def numbers(text: str) -> dict[str, str]:
    """By decimal mark, the number as Python would write it, with its digits kept."""
    found: dict[str, str] = {}
    for mark, pattern in _NUMBERS.items():
        if (parts := pattern.fullmatch(text)) and (parts["whole"] or parts["part"]):
            sign = "-" if parts["sign"] in ("-", "−") else ""
            whole = re.sub("[^0-9]", "", parts["whole"]) or "0"
            part = f".{parts['part']}" if parts["part"] else ""
            found[mark] = f"{sign}{whole}{part}{parts['power'] or ''}"
    return found


def dates(text: str) -> dict[str, str]:
    """By the order of day and month, the date in ISO form."""
    timed = _TIME.fullmatch(text)
    # A spreadsheet adds midnight to a date.
    if timed and datetimes(text) and _clock(timed).strip("0:.") in ("", "Z"):
        text = timed["date"]
    return _days(text)


def datetimes(text: str) -> dict[str, str]:
    """Likewise, with a time, and a zone if the text has one."""
    found: dict[str, str] = {}
    if timed := _TIME.fullmatch(text):
        for order, day in _days(timed["date"]).items():
            with suppress(ValueError):
                moment = datetime.fromisoformat(f"{day}T{_clock(timed)}")
                found[order] = moment.isoformat()
    return found


def _clock(timed: re.Match[str]) -> str:
    hour = int(timed["hour"])
    zone = (timed["zone"] or "").upper()
    if half := timed["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(f"there is no {hour} {half}")
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    return f"{hour:02}{timed['rest']}{'Z' if zone.isalpha() else zone}"


def _days(text: str) -> dict[str, str]:
    options: dict[str, tuple[str, str | int, str]] = {}
    if parts := _YEAR_FIRST.fullmatch(text):
        if parts[2] or len(text) == 8:
            options = dict.fromkeys(ORDERS, (parts[1], parts[3], parts[4]))
    elif parts := _YEAR_LAST.fullmatch(text):
        one, _, other, year = parts.groups()
        options = {"dmy": (year, other, one), "mdy": (year, one, other)}
    elif parts := _WORDED[0].fullmatch(text) or _WORDED[1].fullmatch(text):
        for month, name in enumerate(_MONTHS, start=1):
            if name.startswith(parts["month"].lower()):
                options = dict.fromkeys(ORDERS, (parts["year"], month, parts["day"]))
    found = {}
    for order, fields in options.items():
        with suppress(ValueError):
            found[order] = date(*map(int, fields)).isoformat()
    return found

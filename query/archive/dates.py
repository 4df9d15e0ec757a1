"""Finds dates in English text, and tells which photos were taken in them.

A period is written as in ISO 8601: "2019", "2019-06", "2019-06-14", "2019/2021", "../2018", or "--06" for
June of any year.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = "|".join([*_MONTHS, "sept", *(rf"{name[:3]}\.?" for name in _MONTHS)])
_YEAR, _DAY = r"(?:18[3-9]|19\d|20\d)\d", r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:{_YEAR}-\d\d(?:-\d\d)?|{_DAY} (?:of )?(?:{_MONTH}),? {_YEAR}"
    rf"|(?:{_MONTH}) (?:{_DAY},? |of )?{_YEAR}|{_YEAR})"
)
_PERIOD = re.compile(
    (
        rf"(?<![\w#$€£/:-])(?<!\d[.,])(?:between (?P<first>{_DATE}) and (?P<last>{_DATE})"
        rf"|(?P<start>{_DATE})(?: (?:to|until|through) |\s*[-–—]\s*)(?P<end>{_DATE})"
        rf"|(?P<bound>before|after|since|until) (?P<limit>{_DATE})"
        rf"|(?P<decade>{_YEAR})(?<=0)['’]?s|(?P<date>{_DATE})|(?P<month>{'|'.join(_MONTHS)}))(?![\w'’]|[.,-]\d)"
    ).replace(" ", r"\s+"),
    re.IGNORECASE | re.ASCII,
)


class DateInText(NamedTuple):
    start: int
    end: int
    period: str
    is_certain: bool  # false for a bare year, decade or month, which may be a number, a style or a name


def find_dates(text: str) -> Iterator[DateInText]:
    """Yield what may be a date, from left to right. A day that no calendar has is left out."""
    for found in _PERIOD.finditer(text):
        try:
            period = _period(found)
        except ValueError:
            continue
        is_bare = found["decade"] or found["month"] or found[0].isdigit()
        yield DateInText(*found.span(), period, not is_bare)


def taken_in(period: str, days: NDArray[np.datetime64]) -> NDArray[np.bool_]:
    """Return whether each day lies in the period. NaT lies in none."""
    inside = ~np.isnat(days)
    if period.startswith("--"):
        return inside & (days.astype("M8[M]").astype(np.int64) % 12 == int(period[2:]) - 1)
    first, _, last = period.partition("/")
    if first != "..":
        inside &= days >= np.datetime64(first).astype(days.dtype)
    if last != "..":
        inside &= days < _shifted(np.datetime64(last or first), 1).astype(days.dtype)
    return inside


def _shifted(date: np.datetime64, steps: int) -> np.datetime64:
    """Return a year, a month or a day, moved by some of its own unit."""
    return date + np.timedelta64(steps, np.datetime_data(date.dtype))


def _period(found: re.Match[str]) -> str:
    if found["month"]:
        return f"--{_month(found['month']):02}"
    if decade := found["decade"]:
        return f"{decade}/{int(decade) + 9}"
    if found["bound"]:
        limit = _date(found["limit"])
        periods = {
            "before": f"../{_shifted(limit, -1)}",
            "until": f"../{limit}",
            "after": f"{_shifted(limit, 1)}/..",
        }
        return periods.get(found["bound"].lower(), f"{limit}/..")
    ends = [_date(text) for text in found.group("first", "last", "start", "end", "date") if text]
    return "/".join(sorted(map(str, ends)))


def _date(text: str) -> np.datetime64:
    """Return a year, a month or a day, in that unit."""
    if not (name := re.search(_MONTH, text, re.IGNORECASE)):
        return np.datetime64(text)
    *day, year = re.findall(r"\d+", text)
    return np.datetime64("-".join([year, f"{_month(name[0]):02}", *(number.zfill(2) for number in day)]))


def _month(name: str) -> int:
    return [month[:3] for month in _MONTHS].index(name[:3].lower()) + 1

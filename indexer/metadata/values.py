"""Cleans the values that metadata holds. Each function returns None, or nothing, for a value that is junk."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from typing import Any

# What one source, such as EXIF or a sidecar, says. The keys are the fields of `Metadata`, and also
# "digitised", "edited", "make", "model", "position" and "landmark". `read.py` combines the sources.
type Tags = dict[str, Any]

MAX_NAME, MAX_CAPTION = 256, 4000  # characters; the rest is cut off
MAX_ITEMS = 1000  # keywords, people or regions of one source

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")
_TIME = re.compile(
    r"\s*(\d{4})(?:[:/.-](\d\d?)(?:[:/.-](\d\d?))?)?(?![\d/.:-])(?:[T ]+(\d\d?):(\d\d)(?::(\d\d))?)?"
)


def filled(**tags: object) -> Tags:
    """Return the tags that have a value."""
    return {name: value for name, value in tags.items() if value not in (None, ())}


def text(value: object, limit: int = MAX_NAME) -> str | None:
    """Return text on one line, with no control characters."""
    if not isinstance(value, str):
        return None
    return " ".join(_CONTROLS.sub(" ", value[: 2 * limit]).split())[:limit] or None


def legacy_text(value: object, limit: int = MAX_NAME) -> str | None:
    """Return the text of an EXIF or IPTC string.

    The Metadata Working Group has readers take it as UTF-8 if it is valid as such, and else as Windows-1252.
    """
    if isinstance(value, str):  # Pillow gives EXIF strings as Latin-1
        value = value.encode("latin-1", "replace")
    if not isinstance(value, bytes):
        return None
    value = value.partition(b"\0")[0]
    with suppress(UnicodeDecodeError):
        return text(value.decode(), limit)
    return text(value.decode("cp1252", "replace"), limit)


def names(values: Iterable[object]) -> tuple[str, ...]:
    """Return the distinct names, in order."""
    return tuple(dict.fromkeys(filter(None, map(text, islice(values, MAX_ITEMS)))))


def moment(value: object) -> str | None:
    """Return an ISO time with no zone, or an ISO day. A year or a month alone stands for its first day."""
    if not (isinstance(value, str) and (match := _TIME.match(value))):
        return None
    year, month, day = (int(part or 1) for part in match.groups()[:3])
    with suppress(ValueError, TypeError):
        return datetime(year, month, day, int(match[4]), int(match[5]), int(match[6] or 0)).isoformat()
    with suppress(ValueError):  # a clock that was never set reads 0000:00:00
        return date(year, month, day).isoformat()
    return None


def rating(value: Any) -> int | None:
    with suppress(ValueError, TypeError):
        if -1 <= float(value) <= 5:
            return round(float(value))
    return None


def position(latitude: Any, longitude: Any) -> tuple[float, float] | None:
    """Return a latitude and a longitude in degrees. A receiver with no fix writes zeros."""
    with suppress(ValueError, TypeError, OverflowError):
        north, east = float(latitude), float(longitude)
        if abs(north) <= 90 and abs(east) <= 180 and (north or east):
            return round(north, 7), round(east, 7)
    return None


def degrees(parts: Any, hemisphere: str) -> float | None:
    """Return signed degrees, given degrees, minutes and seconds and one of the letters N, S, E and W."""
    with suppress(ValueError, TypeError, ZeroDivisionError):
        angle = sum(float(part) / 60**place for place, part in enumerate(parts[:3]))
        return -abs(angle) if hemisphere.upper() in ("S", "W") else angle
    return None

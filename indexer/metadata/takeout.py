"""Interprets the JSON file that Google Takeout writes beside each photo."""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from deixis.indexer.metadata import values
from deixis.indexer.metadata.values import MAX_CAPTION, Tags

_EPOCH = datetime(1970, 1, 1)


def takeout_tags(data: bytes) -> Tags:
    """Return the file's tags, or none if it is not Takeout's. The time is in UTC.

    Its "title" is left out, since that is the photo's file name.
    """
    try:
        about = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    if not (isinstance(about, dict) and about.keys() & {"photoTakenTime", "creationTime", "geoData"}):
        return {}
    positions = (
        values.position(_get(about, name, "latitude"), _get(about, name, "longitude"))
        for name in ("geoData", "geoDataExif")
    )
    return values.filled(
        taken=_time(_get(about, "photoTakenTime", "timestamp")),
        caption=values.text(about.get("description"), MAX_CAPTION),
        keywords=values.names(_items(about.get("tags"))),
        people=values.names(_get(person, "name") for person in _items(about.get("people"))),
        position=next(filter(None, positions), None),
    )


def _get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _time(timestamp: Any) -> str | None:
    with suppress(ValueError, TypeError, OverflowError):
        if int(timestamp) not in (0, -1):  # both stand for an unknown time
            return (_EPOCH + timedelta(seconds=int(timestamp))).isoformat()
    return None

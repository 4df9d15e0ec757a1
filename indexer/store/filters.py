"""The filters, which choose the photos that a search, a listing or an export may return.

Each filter is declared once, as a field of `Filters`. The command-line options, the HTTP API's fields and
`Store.matching` are all derived from `FILTERS`.
"""

import calendar
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, get_type_hints

import numpy as np
from numpy.typing import NDArray

from deixis.errors import UsageError

if TYPE_CHECKING:
    from deixis.indexer.store.transaction import Transaction

Places: TypeAlias = NDArray[np.void]  # rows of `layout.PLACE`, one for each file that holds a photo
Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Filter:
    """How one filter is described, read from text and applied."""

    metavar: str
    help: str
    parse: Callable[[str], Any]  # raises ValueError with a message for the user
    select: Callable[[Any, Places, "Transaction"], Mask]  # returns which places pass, given the value


def _parse_folder(text: str) -> str:
    if b"\0" in os.fsencode(text):
        raise ValueError("a path cannot hold NUL")
    return text


def _parse_period(text: str) -> tuple[date, date]:
    """Return the first and the last day of a year, a month or a day."""
    if match := re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?", text.strip()):
        year, month, day = match.groups()
        with suppress(ValueError):
            first = date(int(year), int(month or 1), int(day or 1))
            last_month = int(month or 12)
            last_day = int(day or calendar.monthrange(first.year, last_month)[1])
            return first, date(first.year, last_month, last_day)
    raise ValueError(f"{text!r} is not a date such as 2024, 2024-06 or 2024-06-30")


def _select_folder(folder: str, places: Places, tables: "Transaction") -> Mask:
    # Imported here, since `deixis --help` reads this module.
    from deixis.indexer.sources.locations import stored_path
    from deixis.indexer.store.unicode_paths import equivalent_paths

    tops = equivalent_paths(tables, stored_path(folder))
    ids = b"".join(folder_id for top in tops for folder_id, _ in tables.folders_under(top))
    inside = np.zeros(tables.meta("next_folder"), bool)
    inside[np.frombuffer(ids, ">u4")] = True
    return inside[places["folder"]]


_FOLDER = Filter("DIR", "Only photos under this folder.", _parse_folder, _select_folder)
_SINCE = Filter(
    "DATE",
    "Only photos taken in or after this year, month or day (2024, 2024-06, 2024-06-30).",
    parse=lambda text: _parse_period(text)[0],
    select=lambda first, places, _: places["day"] >= first.toordinal(),
)
_UNTIL = Filter(
    "DATE",
    "Only photos taken in or before this year, month or day.",
    parse=lambda text: _parse_period(text)[1],
    select=lambda last, places, _: (places["day"] > 0) & (places["day"] <= last.toordinal()),
)


@dataclass(frozen=True)
class Filters:
    """Conditions on a photo, all of which must hold. A photo with no capture date fails either date.

    None leaves a filter out. Values must be hashable, since the photos that pass are cached.
    """

    folder: Annotated[str | None, _FOLDER] = None  # local or s3://; its subfolders count
    since: Annotated[date | None, _SINCE] = None  # the first day of capture
    until: Annotated[date | None, _UNTIL] = None  # the last day, included

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise UsageError(f"the first date ({self.since}) is after the last ({self.until})")

    def select(self, places: Places, tables: "Transaction") -> Mask:
        """Return which of the places pass every filter that is set."""
        keep = np.ones(len(places), bool)
        for name, declared in FILTERS.items():
            if (value := getattr(self, name)) is not None:
                keep &= declared.select(value, places, tables)
        return keep


FILTERS: dict[str, Filter] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Filters, include_extras=True).items()
}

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
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import numpy as np
from numpy.typing import NDArray

from deixis.errors import UsageError
from deixis.indexer.metadata.terms import SHAPES, Field, fold
from deixis.indexer.store import tag_matching
from deixis.indexer.store.videos import Videos

if TYPE_CHECKING:
    from deixis.indexer.store.transaction import Transaction

type Places = NDArray[np.void]  # rows of `layout.PLACE`, one for each file that holds a photo
type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Filter:
    """How one filter is described, read from text and applied."""

    metavar: str
    help: str
    parse: Callable[[str], Any]  # raises ValueError with a message for the user
    select: Callable[[Any, Places, "Transaction"], Mask]  # returns which places pass, given the value
    field: Field | None = None  # of the inverted index, if the filter names one of its values


def _parse_folder(text: str) -> str:
    with suppress(UnicodeEncodeError):
        if b"\0" not in os.fsencode(text):
            return text
    raise ValueError("the folder has a character that cannot be in a path")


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


def _parse_tag(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


def _parse_rating(text: str) -> int:
    if match := re.fullmatch(r"([0-5])\+?", text.strip()):
        return int(match[1])
    raise ValueError(f"{text!r} is not a number of stars from 0 to 5")


def _parse_shape(text: str) -> str:
    shape = _OTHER_SHAPE_NAMES.get(fold(text), fold(text))
    if shape not in SHAPES:
        raise ValueError(f"{text!r} is not one of {', '.join(SHAPES)}")
    return shape


def _parse_media(text: str) -> str:
    media = fold(text).removesuffix("s") + "s"
    if media not in ("photos", "videos"):
        raise ValueError(f"{text!r} is neither photos nor videos")
    return media


def _select_media(media: str, places: Places, tables: "Transaction") -> Mask:
    return np.isin(places["number"], Videos(tables).first_moments, invert=media == "photos")


def _tag_filter(field: Field, metavar: str, help: str) -> Filter:
    def select(text: str, places: Places, tables: "Transaction") -> Mask:
        return tag_matching.photos_matching(tables, field, text)[places["number"]]

    return Filter(metavar, help, _parse_tag, select, field)


_OTHER_SHAPE_NAMES = {"portrait": "vertical", "landscape": "horizontal", "panoramic": "panorama"}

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
_KEYWORD = _tag_filter("keyword", "TEXT", "Only photos with this keyword, or one nested under it.")
_PERSON = _tag_filter("person", "NAME", "Only photos tagged with this person.")
_PLACE = _tag_filter("place", "NAME", "Only photos taken in this town, region or country.")
_CAMERA = _tag_filter("camera", "NAME", "Only photos from this camera, or this maker's.")
_RATING = Filter(
    "STARS",
    "Only photos rated this many stars or more.",
    _parse_rating,
    select=lambda stars, places, tables: tag_matching.photos_rated(tables, stars)[places["number"]],
)
_SHAPE = Filter(
    "SHAPE",
    "Only photos that are vertical, horizontal, square or a panorama.",
    _parse_shape,
    select=lambda shape, places, tables: tag_matching.have_shape(tables, shape, places["number"]),
)
_MEDIA = Filter("KIND", "Only photos, or only videos.", _parse_media, _select_media)


@dataclass(frozen=True)
class Filters:
    """Conditions on a photo, all of which must hold. A photo with no capture date fails either date.

    None leaves a filter out. Values must be hashable, since the photos that pass are cached.
    """

    folder: Annotated[str | None, _FOLDER] = None  # local or s3://; its subfolders count
    since: Annotated[date | None, _SINCE] = None  # the first day of capture
    until: Annotated[date | None, _UNTIL] = None  # the last day, included
    keyword: Annotated[str | None, _KEYWORD] = None  # these four ignore case and accents
    person: Annotated[str | None, _PERSON] = None
    place: Annotated[str | None, _PLACE] = None
    camera: Annotated[str | None, _CAMERA] = None
    rating: Annotated[int | None, _RATING] = None  # the fewest stars
    shape: Annotated[str | None, _SHAPE] = None
    media: Annotated[str | None, _MEDIA] = None  # "photos" or "videos"

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise UsageError(f"the first date ({self.since}) is after the last ({self.until})")
        try:
            if self.rating is not None:
                object.__setattr__(self, "rating", _parse_rating(str(self.rating)))
            if self.shape is not None:
                object.__setattr__(self, "shape", _parse_shape(self.shape))
            if self.media is not None:
                object.__setattr__(self, "media", _parse_media(self.media))
        except ValueError as error:
            raise UsageError(str(error)) from None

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

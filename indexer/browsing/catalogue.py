"""The years, places, people, cameras and keywords of indexes, and why a filter finds none of their photos."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from deixis.indexer.metadata.fields import LEVEL_SEPARATOR
from deixis.indexer.metadata.terms import Field, fold
from deixis.indexer.store.filters import FILTERS, Filters
from deixis.indexer.store.postings import Value
from deixis.indexer.store.reader import Store
from deixis.indexer.store.tags import Tags

_FIELDS: tuple[Field, ...] = ("place", "person", "camera", "keyword")
_SUGGESTIONS = 3


@dataclass(frozen=True)
class Catalogue:
    """Counts of searchable photos and videos. Years ascend, and the other values come commonest first."""

    years: dict[str, int]
    places: dict[str, int]
    people: dict[str, int]
    cameras: dict[str, int]
    keywords: dict[str, int]
    without_metadata: int  # files whose metadata is yet to be read


class Cataloguer:
    """Counts over several indexes, in which a photo that two of them hold counts twice. It is thread-safe.

    It keeps their postings between calls, which makes a count under new filters quick.
    """

    def __init__(self, stores: Sequence[Store]) -> None:
        self._stores, self._tags = stores, [Tags(store) for store in stores]

    def count(self, filters: Filters | None = None) -> Catalogue:
        """Return the counts among the photos that pass the filters."""
        years, values = Counter[str](), {field: list[Value]() for field in _FIELDS}
        for store, tags in zip(self._stores, self._tags, strict=True):
            times = store.capture_times(later_moments=False)
            if filters in (None, Filters()):
                found = map(tags.values, _FIELDS)
            else:
                postings = [tags.postings(field) for field in _FIELDS]
                passing = store.matching(filters)  # read last, so that it covers all the numbers above
                times, found = times[passing[: len(times)]], (each.among(passing) for each in postings)
            for field, own in zip(_FIELDS, found, strict=True):
                values[field] += own
            photos_by_day = np.bincount(times // 86400, minlength=1)
            for day in (np.flatnonzero(photos_by_day[1:]) + 1).tolist():
                years[f"{date.fromordinal(day).year:04}"] += int(photos_by_day[day])
        return Catalogue(
            years=dict(sorted(years.items())),
            places=_counts(values["place"]),
            people=_counts(values["person"]),
            cameras=_counts(values["camera"]),
            keywords=_counts(value for value in values["keyword"] if LEVEL_SEPARATOR not in value.text),
            without_metadata=_count_unread(self._stores),
        )


def catalogue(stores: Sequence[Store]) -> Catalogue:
    """Return the counts of all the photos of some indexes."""
    return Cataloguer(stores).count()


def explain_no_match(stores: Sequence[Store], filters: Filters) -> str | None:
    """Return why no photo passes the filters, with the closest values, or None if any does or none is set."""

    def any_passes(these: Filters) -> bool:
        return any(store.matching(these).any() for store in stores)

    if filters == Filters() or any_passes(filters):
        return None
    sentences = ["No photo passes the filters."]
    for name, declared in FILTERS.items():
        value = getattr(filters, name)
        if declared.field and value is not None and not any_passes(Filters(**{name: value})):
            held = _counts(each for store in stores for each in Tags(store).values(declared.field))
            closest = ", ".join(f'"{text}"' for text in _closest(value, list(held)))
            sentences.append(
                f'None has the {name} "{value}". The closest: {closest}.'
                if closest
                else f"None has any {name}."
            )
    if filters.since or filters.until:
        sentences.append("One with no capture date fails any date.")
    if unread := _count_unread(stores):
        sentences.append(
            f"The metadata of {unread:,} of the files is yet to be read, which `deixis index` does."
        )
    return " ".join(sentences)


def _counts(values: Iterable[Value]) -> dict[str, int]:
    """Return each value's count under its first spelling, the commonest first."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for value in values:
        counts[spellings.setdefault(value.folded, value.text)] += value.photos
    return dict(counts.most_common())


def _closest(text: str, values: list[str]) -> list[str]:
    from rapidfuzz import process

    found = process.extract(text, values, processor=fold, limit=_SUGGESTIONS)
    return [value for value, _, _ in found]


def _count_unread(stores: Sequence[Store]) -> int:
    return sum(store.database.read(lambda t: t.count("paths") - t.count("metadata")) for store in stores)

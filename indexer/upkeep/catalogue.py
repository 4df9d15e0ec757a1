"""The years, places, people, cameras and keywords of indexes, and why a filter finds none of their photos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from deixis.indexer.metadata.fields import LEVEL_SEPARATOR
from deixis.indexer.metadata.terms import Field, fold
from deixis.indexer.store.filters import FILTERS, Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.store.tags import Tags

_SUGGESTIONS = 3


@dataclass(frozen=True)
class Catalogue:
    """Counts of searchable photos. Years ascend, and the other values come commonest first."""

    years: dict[str, int]
    places: dict[str, int]
    people: dict[str, int]
    cameras: dict[str, int]
    keywords: dict[str, int]
    without_metadata: int  # files whose metadata is yet to be read


def catalogue(stores: Sequence[Store]) -> Catalogue:
    """Return the counts over all the indexes. A photo that is in two of them counts twice."""
    years: Counter[str] = Counter()
    for store in stores:
        photos_by_day = np.bincount(store.capture_times() // 86400, minlength=1)
        for day in (np.flatnonzero(photos_by_day[1:]) + 1).tolist():
            years[f"{date.fromordinal(day).year:04}"] += int(photos_by_day[day])
    return Catalogue(
        years=dict(sorted(years.items())),
        places=_counts(stores, "place"),
        people=_counts(stores, "person"),
        cameras=_counts(stores, "camera"),
        keywords={text: n for text, n in _counts(stores, "keyword").items() if LEVEL_SEPARATOR not in text},
        without_metadata=_count_unread(stores),
    )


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
            closest = ", ".join(
                f'"{text}"' for text in _closest(value, list(_counts(stores, declared.field)))
            )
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


def _counts(stores: Sequence[Store], field: Field) -> dict[str, int]:
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for store in stores:
        for value in Tags(store).values(field):
            counts[spellings.setdefault(value.folded, value.text)] += value.photos
    return dict(counts.most_common())


def _closest(text: str, values: list[str]) -> list[str]:
    from rapidfuzz import process

    found = process.extract(text, values, processor=fold, limit=_SUGGESTIONS)
    return [value for value, _, _ in found]


def _count_unread(stores: Sequence[Store]) -> int:
    return sum(store.database.read(lambda t: t.count("paths") - t.count("metadata")) for store in stores)

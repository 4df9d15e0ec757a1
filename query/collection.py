"""Reads photos that may lie in any of several indexes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.metadata.fields import merge
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.models.record import RECORD, Records


class Numbered(Protocol):
    """Anything that names a photo by its index and its number there."""

    @property
    def store(self) -> Store: ...
    @property
    def number(self) -> int: ...


class StoredPhoto(NamedTuple):
    store: Store
    number: int


def matching_photos(stores: Sequence[Store], filters: Filters | None) -> list[StoredPhoto]:
    """Return the searchable photos that pass the filters, once for each index that holds them."""
    return [
        StoredPhoto(store, number)
        for store in stores
        for number in np.flatnonzero(store.matching(filters)).tolist()
    ]


def with_all_copies(numbered: Numbered, stores: Sequence[Store]) -> Photo:
    """Return a photo with the paths and the tags that it has in any of the indexes."""
    [photo] = numbered.store.photos([numbered.number])
    paths, metadata = set(photo.paths), [photo.metadata]
    for store in stores:
        if store is not numbered.store and (twin := store.number_of_id(photo.id)) is not None:
            [copy] = store.photos([twin])
            paths.update(copy.paths)
            metadata.append(copy.metadata)
    return replace(photo, paths=tuple(sorted(paths)), metadata=merge(metadata))


def by_store(photos: Sequence[Numbered]) -> Iterator[tuple[Store, list[int], list[int]]]:
    """Yield each index with the positions of its photos in the sequence, and their numbers."""
    rows: dict[Store, list[int]] = defaultdict(list)
    for row, photo in enumerate(photos):
        rows[photo.store].append(row)
    for store, own in rows.items():
        yield store, own, [photos[row].number for row in own]


def read_records(photos: Sequence[Numbered], cells: bool = True) -> Records:
    records = np.empty(len(photos), RECORD)
    rows_as_bytes: NDArray[np.void] = records.view(f"V{RECORD.itemsize}")  # which copy far faster than fields
    for store, rows, numbers in by_store(photos):
        rows_as_bytes[rows] = store.records(numbers, cells).view(rows_as_bytes.dtype)
    return records

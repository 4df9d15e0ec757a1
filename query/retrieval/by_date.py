"""Photos in the order of their capture times, across several indexes."""

from collections.abc import Iterator, Sequence

import numpy as np

from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.record import Ints
from deixis.query.collection import Numbered, StoredPhoto


class DateOrder:
    """The photos that pass some filters. Undated ones come last, and ties go by the order of indexing."""

    def __init__(self, stores: Sequence[Store], filters: Filters | None, newest: bool) -> None:
        self._stores = list(stores)
        numbers = [np.flatnonzero(store.matching(filters)) for store in stores]
        times = np.concatenate(
            [store.capture_times()[own] for store, own in zip(stores, numbers, strict=True)]
        )
        self._starts = np.cumsum([0, *map(len, numbers)])  # of each index's photos, in `_numbers`
        self._numbers = np.concatenate(numbers)
        if newest:
            self._order = np.argsort(times, kind="stable")[::-1]
        else:
            self._order = np.argsort(np.where(times > 0, times, np.iinfo(np.int64).max), kind="stable")

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[StoredPhoto]:
        return map(self._photo, self._order)

    def among(self, photos: Sequence[Numbered], start: int = 0) -> Iterator[StoredPhoto]:
        """Yield these photos in order, leaving out those that come before position `start`."""
        wanted = np.zeros(len(self), bool)
        for store, first, end in zip(self._stores, self._starts, self._starts[1:], strict=False):
            own = [photo.number for photo in photos if photo.store is store]
            wanted[first:end] = np.isin(self._numbers[first:end], own)
        rest: Ints = self._order[start:]
        return map(self._photo, rest[wanted[rest]])

    def _photo(self, row: int) -> StoredPhoto:
        return StoredPhoto(self._stores[self._starts.searchsorted(row, "right") - 1], int(self._numbers[row]))

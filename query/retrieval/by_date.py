"""Photos in the order of their capture times, across several indexes."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.record import Ints
from deixis.query.collection import Numbered, StoredPhoto


class DateKey(NamedTuple):
    """What decides a photo's place in the order."""

    time: int  # as `Store.capture_times` gives it
    store: int  # its position among the indexes
    number: int


class DateOrder:
    """The photos that pass some filters. Undated ones come last, and ties go by the order of indexing.

    A video is in it once, as its first moment.
    """

    def __init__(self, stores: Sequence[Store], filters: Filters | None, newest: bool) -> None:
        self._stores = list(stores)
        numbers = [np.flatnonzero(store.matching(filters, later_moments=False)) for store in stores]
        times = np.concatenate(
            [
                store.capture_times(later_moments=False)[own]
                for store, own in zip(stores, numbers, strict=True)
            ]
        )
        self._starts = np.cumsum([0, *map(len, numbers)])  # of each index's photos, in `_numbers`
        self._numbers = np.concatenate(numbers)
        self._times, self._newest = times, newest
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

    def distinct_after(self, last: DateKey | None) -> Iterator[tuple[DateKey, StoredPhoto]]:
        """Yield the photos that follow a key. One that several indexes hold comes only at its first place."""
        start = (
            bisect_right(self._order, self.rank(last), key=lambda row: self.rank(self._key(row)))
            if last
            else 0
        )
        for row in self._order[start:]:
            key, photo = self._key(row), self._photo(row)
            [stored] = photo.store.photos([photo.number])
            numbers = {
                store: store.number_of_id(stored.id) for store in self._stores if store is not photo.store
            }
            twins = (self.key(StoredPhoto(store, n)) for store, n in numbers.items() if n is not None)
            if stored.paths and not any(twin and self.precedes(twin, key) for twin in twins):
                yield key, photo

    def key(self, photo: Numbered) -> DateKey | None:
        """Return a photo's key, or None if it does not pass the filters."""
        store = self._stores.index(photo.store)
        first, end = self._starts[store : store + 2]
        row = first + self._numbers[first:end].searchsorted(photo.number)
        return self._key(row) if row < end and self._numbers[row] == photo.number else None

    def rank(self, key: DateKey) -> tuple[float, int, int]:
        """Return a value that ascends along this order."""
        time, store, number = key
        return (-time, -store, -number) if self._newest else (time or inf, store, number)

    def precedes(self, one: DateKey, other: DateKey) -> bool:
        return self.rank(one) < self.rank(other)

    def _key(self, row: int) -> DateKey:
        store = int(self._starts.searchsorted(row, "right")) - 1
        return DateKey(int(self._times[row]), store, int(self._numbers[row]))

    def _photo(self, row: int) -> StoredPhoto:
        return StoredPhoto(self._stores[self._starts.searchsorted(row, "right") - 1], int(self._numbers[row]))

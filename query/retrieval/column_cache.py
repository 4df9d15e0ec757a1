"""Keeps what the ranker has read of each photo, so that a phrase that recurs is judged on it only once."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from deixis.models.record import Ints, Records
from deixis.models.regions import Regions
from deixis.query.ranking.photo_columns import Columns, Readers

CACHE_BYTES = 256 << 20

_LARGEST_SHARE = 0.25  # of the cache, for one table. A scan of every photo thus leaves the others alone.
_KEY_BYTES = 32 << 10  # a key may hold a phrase's vectors


class _Table:
    """One reader's rows for some photos. Rows are only appended, so a view of them stays valid."""

    def __init__(self) -> None:
        self.columns: Columns = {}  # with spare rows at the end
        self._numbers = np.empty(0, np.intp)  # ascending
        self._rows = np.empty(0, np.intp)  # of each of those photos

    @property
    def nbytes(self) -> int:
        return _KEY_BYTES + 2 * self._rows.nbytes + sum(column.nbytes for column in self.columns.values())

    def rows(self, numbers: Ints) -> Ints:
        """Return each photo's row, or -1 if it has none."""
        if not len(self._numbers):
            return np.full(len(numbers), -1)
        places = self._numbers.searchsorted(numbers).clip(max=len(self._numbers) - 1)
        return np.where(self._numbers[places] == numbers, self._rows[places], -1)

    def add(self, numbers: Ints, columns: Columns) -> None:
        """Append rows for ascending photo numbers. A photo that two searches add at once merely has two."""
        start, stop = len(self._rows), len(self._rows) + len(numbers)
        for name, values in columns.items():
            column = self.columns.get(name, values[:0])
            if stop > len(column):
                grown = np.empty((max(stop, 3 * start // 2), *values.shape[1:]), values.dtype)
                grown[:start] = column[:start]
                self.columns[name] = column = grown
            column[start:stop] = values
        places = self._numbers.searchsorted(numbers)
        self._numbers = np.insert(self._numbers, places, numbers)
        self._rows = np.insert(self._rows, places, np.arange(start, stop))


class ColumnCache:
    """Serves one ranker and one state of one index. It is thread-safe, and holds at most CACHE_BYTES."""

    def __init__(self) -> None:
        self._tables: LRUCache[Hashable, _Table] = LRUCache(CACHE_BYTES, lambda table: table.nbytes)
        self._lock = threading.Lock()

    def get(self, key: Hashable, numbers: Ints) -> tuple[Columns, Ints]:
        """Return columns with a row for each photo, and the places of the rows that are yet to be filled."""
        with self._lock:
            table = self._tables.get(key) or _Table()
            rows, columns = table.rows(numbers), dict(table.columns)
        return {name: column.take(rows, 0) for name, column in columns.items()}, np.flatnonzero(rows < 0)

    def add(self, key: Hashable, numbers: Ints, columns: Columns) -> None:
        with self._lock:
            table = self._tables.pop(key, None) or _Table()
            table.add(numbers, columns)
            if table.nbytes <= _LARGEST_SHARE * CACHE_BYTES:
                self._tables[key] = table


@dataclass(frozen=True)
class StoredPhotos:
    """Some photos of an index. A record is read only if the cache lacks something that is asked of it."""

    numbers: Ints  # ascending
    records: Callable[[Ints], Records]
    chunk: int  # photos whose records are in memory at once
    cache: ColumnCache

    def read(self, readers: Readers) -> dict[Hashable, Columns]:
        found: dict[Hashable, Columns] = {}
        lacking = np.zeros((len(readers), len(self.numbers)), bool)
        for key, lacks in zip(readers, lacking, strict=True):
            found[key], places = self.cache.get(key, self.numbers)
            lacks[places] = True
        unread = np.flatnonzero(lacking.any(0))
        for start in range(0, len(unread), self.chunk):
            places = unread[start : start + self.chunk]
            photos = Regions(self.records(self.numbers[places]))
            for (key, reader), lacks in zip(readers.items(), lacking[:, places], strict=True):
                if lacks.any():
                    self._fill(found[key], places[lacks], reader(photos.taken(lacks)))
        for key, lacks in zip(readers, lacking, strict=True):
            if lacks.any():
                new = {name: column[lacks] for name, column in found[key].items()}
                self.cache.add(key, self.numbers[lacks], new)
        return found

    def _fill(self, columns: Columns, places: Ints, new: Columns) -> None:
        for name, values in new.items():
            if name not in columns:
                columns[name] = np.empty((len(self.numbers), *values.shape[1:]), values.dtype)
            columns[name][places] = values

"""Reads photos that may lie in any of several indexes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from deixis.errors import DeixisError
from deixis.indexer.store.copies import copies_in, merged
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.record import RECORD, Records

type StageProgress = Callable[[str, int, int], object]
"""A callback that takes a stage's name, the photos done, and their total."""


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
    """Return the searchable photos that pass the filters, once for each index that holds them.

    A video is among them once, as its first moment.
    """
    return [
        StoredPhoto(store, number)
        for store in stores
        for number in np.flatnonzero(store.matching(filters, later_moments=False)).tolist()
    ]


def with_all_copies(numbered: Numbered, stores: Sequence[Store]) -> Photo:
    """Return a photo with the paths and the tags that it has in any of the indexes."""
    [photo] = numbered.store.photos([numbered.number])
    return merged([photo, *copies_in((store for store in stores if store is not numbered.store), photo.id)])


def check_backbones(indexes: Mapping[Path, Backbones]) -> None:
    """Refuse indexes, given by folder, whose scores cannot be compared."""
    for (folder, backbones), (other, its_own) in pairwise(indexes.items()):
        if backbones != its_own:
            raise DeixisError(
                f"{other} and {folder} were made with different models, so their "
                "scores cannot be compared. Search them one at a time."
            )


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

"""Looks photos up in the indexes, with no search."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from deixis.cli.server.schema import Photo
from deixis.indexer.store.copies import shown_first
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.query.collection import StoredPhoto, with_all_copies


def find(stores: Sequence[Store], id: str) -> Photo | None:
    """Return the photo with this id and its copies in all the indexes, or None if it is not searchable."""
    for store in stores:
        if (number := store.number_of_id(id)) is not None:
            for photo in _photos(store, [number], stores):
                return photo
    return None


def newest(stores: Sequence[Store], k: int, filters: Filters) -> list[Photo]:
    """Return the photos that were indexed last, taken from each index in turn. A video is there once."""
    each = (
        _photos(
            store, np.flatnonzero(store.matching(filters, later_moments=False))[::-1][:k].tolist(), stores
        )
        for store in stores
    )
    distinct = {photo.id: photo for photo in chain.from_iterable(zip_longest(*each)) if photo}
    return list(islice(distinct.values(), k))


def _photos(store: Store, numbers: Sequence[int], stores: Sequence[Store]) -> Iterator[Photo]:
    """Yield those of an index's photos that are searchable, with their copies in all of `stores`."""
    sizes = store.records(numbers, cells=False)["size"].tolist()
    for number, (width, height) in zip(numbers, sizes, strict=True):
        if (photo := with_all_copies(StoredPhoto(store, number), stores)).paths:
            (path, *copies), captured = (
                shown_first(photo, None),
                photo.captured and photo.captured.isoformat(),
            )
            yield Photo(
                photo.id,
                path,
                width,
                height,
                captured,
                tuple(copies),
                photo.metadata,
                photo.time,
                photo.duration,
            )

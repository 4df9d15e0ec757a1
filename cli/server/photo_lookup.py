"""Looks photos up in the indexes, with no search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from deixis.cli.server.schema import Photo
from deixis.indexer.metadata.fields import merge
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store


def find(stores: Sequence[Store], id: str) -> Photo | None:
    """Return the photo with this id and its copies in all the indexes, or None if it is not searchable."""
    numbered = ((store, store.number_of_id(id)) for store in stores)
    found = [photo for store, number in numbered if number is not None for photo in _photos(store, [number])]
    if not found:
        return None
    paths = dict.fromkeys(path for photo in found for path in (photo.path, *photo.copies))
    return replace(found[0], copies=tuple(paths)[1:], metadata=merge([photo.metadata for photo in found]))


def newest(stores: Sequence[Store], k: int, filters: Filters) -> list[Photo]:
    """Return the photos that were indexed last, taken from each index in turn."""
    each = (_photos(store, np.flatnonzero(store.matching(filters))[::-1][:k].tolist()) for store in stores)
    distinct = {photo.id: photo for photo in chain.from_iterable(zip_longest(*each)) if photo}
    return list(islice(distinct.values(), k))


def _photos(store: Store, numbers: Sequence[int]) -> Iterator[Photo]:
    sizes = store.records(numbers, cells=False)["size"].tolist()
    for photo, size in zip(store.photos(numbers), sizes, strict=True):
        if photo.paths:
            path, captured = photo.path, photo.captured and photo.captured.isoformat()
            yield Photo(
                photo.id,
                path,
                size[0],
                size[1],
                captured,
                tuple(p for p in photo.paths if p != path),
                photo.metadata,
            )

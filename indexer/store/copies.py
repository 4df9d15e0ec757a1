"""Makes one photo of its exact copies, which may lie in several folders and in several indexes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from deixis.indexer.metadata.fields import merge
from deixis.indexer.sources.locations import stored_path
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.indexer.store.unicode_paths import within_any_form


def copies_in(stores: Iterable[Store], id: str) -> Iterator[Photo]:
    """Yield the photo that has this id from each of the indexes in which it is searchable."""
    for store in stores:
        if (number := store.number_of_id(id)) is not None:
            yield from (photo for photo in store.photos([number]) if photo.paths)


def file_hash(stores: Iterable[Store], id: str) -> str:
    """Return the hash of the file that an id belongs to: a moment's video's, and otherwise the id itself."""
    return next((copy.video for copy in copies_in(stores, id) if copy.video), id)


def merged(copies: Sequence[Photo]) -> Photo:
    """Return the first of some copies, with the paths and the tags of them all."""
    paths = sorted({path for copy in copies for path in copy.paths})
    return replace(copies[0], paths=tuple(paths), metadata=merge([copy.metadata for copy in copies]))


def shown_path(photo: Photo, filters: Filters | None) -> str:
    """Return the path of a copy that lies in the folder that was asked for, if there is one."""
    if filters is None or filters.folder is None:
        return photo.path
    folder = stored_path(filters.folder)
    inside = tuple(path for path in photo.paths if within_any_form(stored_path(path), folder))
    return replace(photo, paths=inside or photo.paths).path


def shown_first(photo: Photo, filters: Filters | None) -> tuple[str, ...]:
    """Return all of a photo's paths, beginning with its `shown_path`."""
    shown = shown_path(photo, filters)
    return shown, *(path for path in photo.paths if path != shown)

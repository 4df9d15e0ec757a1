"""Finds and reads the files behind indexed photos. A file counts only while it has the indexed content."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from deixis.cli.output.pictures import OfflineError
from deixis.cli.server.schema import Photo
from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import SourceError
from deixis.indexer.store.layout import FILE
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction

PART_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Original:
    """A file that held a photo's indexed content a moment ago."""

    path: str
    bytes: int


def locate(stores: Sequence[Store], photo: Photo) -> Original:
    """Return the first copy that still has the indexed content, or raise OfflineError.

    A file is read only if its size or stamp differs from the index's, and then once for each change.
    """
    causes = []
    for path in (photo.path, *photo.copies):
        try:
            size, stamp = locations.stat(path)
            as_indexed = any(_is_as_indexed(store, photo.id, path, size, stamp) for store in stores)
            if as_indexed or _content_id(path, size, stamp) == photo.id:
                return Original(path, size)
            causes.append(_changed(path))
        except SourceError as error:
            causes.append(str(error))
    raise OfflineError("; ".join(causes))


def read_parts(original: Original, id: str) -> Iterator[bytes]:
    """Yield a file in parts. If it is not the indexed content, raise OfflineError in place of the last."""
    digest, remaining = hashlib.sha256(), original.bytes
    try:
        with locations.reading(original.path) as file:
            while remaining:
                digest.update(part := file.read(min(PART_BYTES, remaining)))
                remaining -= len(part)
                if not part or (not remaining and digest.hexdigest() != id):
                    raise OfflineError(_changed(original.path))
                yield part
    except SourceError as error:
        raise OfflineError(str(error)) from error


def _changed(path: str) -> str:
    return f"{path}: changed since it was indexed"


def _is_as_indexed(store: Store, id: str, path: str, size: int, stamp: int) -> bool:
    def read(tables: Transaction) -> bytes | None:
        key = tables.file_key(locations.stored_path(path))
        return key and tables.get("files", key)

    entry = store.database.read(read)
    return bool(entry) and FILE.unpack_from(entry) == (size, stamp, store.number_of_id(id))


@lru_cache(2**16)
def _content_id(path: str, _size: int, _stamp: int) -> str:
    digest = hashlib.sha256()
    with locations.reading(path) as file:
        for part in iter(partial(file.read, PART_BYTES), b""):
            digest.update(part)
    return digest.hexdigest()

"""Finds and reads the files behind indexed photos. A file counts only while it has the indexed content."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from deixis.cli.output.pictures import OfflineError, read_indexed
from deixis.errors import DeixisError
from deixis.indexer.decoding.decode import DecodeError, Picture, decode
from deixis.indexer.sources import locations
from deixis.indexer.sources.frames import read_frame
from deixis.indexer.sources.listing import SourceError
from deixis.indexer.sources.stored_files import StoredFiles
from deixis.indexer.store.copies import file_hash
from deixis.indexer.store.reader import Store

PART_BYTES = 4 * 2**20


class Indexed(Protocol):
    """A photo or a moment, such as a hit."""

    @property
    def id(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def copies(self) -> tuple[str, ...]: ...
    @property
    def time(self) -> float | None: ...


@dataclass(frozen=True)
class Original:
    """A file that was just seen to hold the indexed content of a photo or a video."""

    path: str
    bytes: int
    sha256: str


def locate(stores: Sequence[Store], photo: Indexed) -> Original:
    """Return the first copy that still has the indexed content, or raise OfflineError.

    A file is read only if its size or stamp differs from the index's, and then once for each change.
    """
    content, causes = photo.id if photo.time is None else file_hash(stores, photo.id), []
    for path in (photo.path, *photo.copies):
        try:
            state = locations.stat(path)
            as_indexed = any(_indexed_hash(store, path, state) == content for store in stores)
            if as_indexed or _hash(path, state) == content:
                return Original(path, state[0], content)
            causes.append(_changed(path))
        except SourceError as error:
            causes.append(str(error))
    raise OfflineError("; ".join(causes))


def read_picture(stores: Sequence[Store], photo: Indexed, side: int) -> Picture:
    """Return a photo, or a moment's frame, at most `side` pixels each way. Raise OfflineError if none can."""
    if photo.time is None:
        return decode(read_indexed(photo.id, (photo.path, *photo.copies)), side, fit=True)
    path = locate(stores, photo).path
    try:
        return read_frame(path, photo.time, side, fit=True)
    except DecodeError as error:
        raise OfflineError(f"{path}: {error}") from error
    except DeixisError as error:
        raise OfflineError(str(error)) from error


def read_parts(original: Original) -> Iterator[bytes]:
    """Yield a file in parts. If it is not the indexed content, raise OfflineError in place of the last."""
    digest, remaining = hashlib.sha256(), original.bytes
    for part in read_range(original, range(original.bytes)):
        digest.update(part)
        remaining -= len(part)
        if not remaining and digest.hexdigest() != original.sha256:
            raise OfflineError(_changed(original.path))
        yield part


def read_range(original: Original, wanted: range) -> Iterator[bytes]:
    """Yield some of a file's bytes in parts. Raise OfflineError if they cannot all be read."""
    remaining = len(wanted)
    try:
        with locations.reading(original.path) as file:
            file.seek(wanted.start)
            while remaining:
                if not (part := file.read(min(PART_BYTES, remaining))):
                    raise OfflineError(_changed(original.path))
                remaining -= len(part)
                yield part
    except SourceError as error:
        raise OfflineError(str(error)) from error


def _changed(path: str) -> str:
    return f"{path}: changed since it was indexed"


def _indexed_hash(store: Store, path: str, state: tuple[int, int]) -> str | None:
    """Return the hash that an index has for a file, if it has the file with this size and stamp."""
    file = StoredFiles(store).file(path)
    if file is None or file.failed or file.state != state:
        return None
    [photo] = store.photos([file.number])
    return photo.video or photo.id


@lru_cache(2**16)
def _hash(path: str, _state: tuple[int, int]) -> str:
    with locations.reading(path) as file:
        return locations.hash_file(file).hex()

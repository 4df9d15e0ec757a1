"""Reads and writes single files by path, on a disk or at an `s3://` address.

Paths are text. Bytes that are not UTF-8 are kept in them as `os.fsdecode` keeps them.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from deixis.indexer.sources import local
from deixis.indexer.sources.listing import S3_REQUESTS, Listing, SourceError

Location = str | os.PathLike[str]

MAX_PHOTO_BYTES = 2 * 10**9
_HASHED_AT_ONCE = 8 << 20  # bytes; each read from S3 is a request


class Storage(Protocol):
    """What the modules `local` and `s3` both provide. Their functions raise OSError."""

    def absolute(self, path: str) -> str: ...
    def reason(self, error: OSError) -> str: ...
    def stat(self, path: str) -> tuple[int, int] | None: ...
    def open_file(self, path: str) -> BinaryIO: ...
    def create_file(self, path: str) -> AbstractContextManager[BinaryIO]: ...
    def walk(self, root: str, wanted: Callable[[str], bool], skip: Sequence[Path]) -> Iterator[Listing]: ...


def storage(path: str) -> Storage:
    if path[:5].lower() != "s3://":
        return local
    from deixis.indexer.sources import s3  # pyarrow takes a while to import

    return s3


def is_local(path: str) -> bool:
    return storage(path) is local


def map_files[T, R](folder: str, read: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `read` of each item. The calls run concurrently if the folder is in an object store."""
    if is_local(folder):
        return list(map(read, items))
    with ThreadPoolExecutor(S3_REQUESTS) as pool:
        return list(pool.map(read, items))


def as_strings(given: Location | Sequence[Location]) -> list[str]:
    """Return a list of strings for one path or pattern, or for several."""
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def absolute(path: str) -> str:
    """Return a path as an index stores it: absolute, with no trailing slash."""
    return storage(path).absolute(path)


def stored_path(path: Location) -> bytes:
    """Return a file's or folder's path as the bytes that the store holds."""
    return os.fsencode(absolute(os.fspath(path))).rstrip(b"/")


def stat(path: str) -> tuple[int, int]:
    """Return a file's size and change stamp, as a scan gives them."""
    with reported(path):
        found = storage(path).stat(path)
    if found is None:
        raise SourceError(path, "is a directory")
    return found


def try_stat(path: str) -> tuple[int, int] | None:
    """Return a file's size and change stamp, or None if it cannot be reached."""
    with suppress(SourceError):
        return stat(path)
    return None


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    with reported(path), storage(path).open_file(path) as file:
        yield file


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """Yield a file that appears whole when the block ends, or not at all."""
    with reported(path), storage(path).create_file(path) as file:
        yield file


def read_photo(path: str) -> bytes:
    """Return a photo's bytes. A misnamed video or disk image is refused before it can fill the memory."""
    with reading(path) as file:
        if (size := file.seek(0, os.SEEK_END)) > MAX_PHOTO_BYTES:
            raise SourceError(
                path, f"{size / 10**9:.1f} GB is over the limit of {MAX_PHOTO_BYTES // 10**9} GB"
            )
        file.seek(0)
        return file.read(size)


def hash_file(file: BinaryIO) -> bytes:
    """Return the SHA-256 of an open file of any size, which is read in parts."""
    hashed = hashlib.sha256()
    while part := file.read(_HASHED_AT_ONCE):
        hashed.update(part)
    return hashed.digest()


@contextmanager
def reported(path: str) -> Iterator[None]:
    """Turn the system's errors about `path` into ones written for the user."""
    try:
        yield
    except OSError as error:
        missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        raise SourceError(path, storage(path).reason(error), missing) from error

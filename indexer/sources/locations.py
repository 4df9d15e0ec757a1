"""Reading and writing single files by path, on a disk or at an `s3://` address.

Paths are text. Bytes that are not UTF-8 are kept in them as `os.fsdecode` keeps them.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

from deixis.indexer.sources import local
from deixis.indexer.sources.listing import Listing, SourceError

T = TypeVar("T")
R = TypeVar("R")
Location = str | os.PathLike[str]

MAX_PHOTO_BYTES = 2 * 10**9


class Storage(Protocol):
    """What the modules `local` and `s3` both provide. Their functions raise OSError."""

    def absolute(self, path: str) -> str: ...
    def reason(self, error: OSError) -> str: ...
    def stat(self, path: str) -> tuple[int, int] | None: ...
    def open_file(self, path: str) -> BinaryIO: ...
    def create_file(self, path: str) -> AbstractContextManager[BinaryIO]: ...
    def walk(self, root: str, wanted: Callable[[str], bool], skip: Sequence[Path]) -> Iterator[Listing]: ...
    def each(self, look: Callable[[T], R], items: Sequence[T]) -> list[R]: ...


def storage(path: str) -> Storage:
    if path[:5].lower() != "s3://":
        return local
    from deixis.indexer.sources import s3  # pyarrow takes a while to import

    return s3


def is_local(path: str) -> bool:
    return storage(path) is local


def absolute(path: str) -> str:
    """The one spelling of a path that an index stores: absolute, with no trailing slash."""
    return storage(path).absolute(path)


def stored_path(path: Location) -> bytes:
    """Return a file's or folder's path as the store spells it."""
    return os.fsencode(absolute(os.fspath(path))).rstrip(b"/")


def stat(path: str) -> tuple[int, int]:
    """A file's size and change stamp, as a scan gives them."""
    with reported(path):
        found = storage(path).stat(path)
    if found is None:
        raise SourceError(path, "is a directory")
    return found


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    with reported(path), storage(path).open_file(path) as file:
        yield file


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """A file that appears whole when the block ends, or not at all."""
    with reported(path), storage(path).create_file(path) as file:
        yield file


def read_file(path: str) -> bytes:
    with reading(path) as file:
        return file.read()


def read_photo(path: str) -> bytes:
    """A photo's bytes. A misnamed film or disk image is refused before it can fill the memory."""
    with reading(path) as file:
        if (size := file.seek(0, os.SEEK_END)) > MAX_PHOTO_BYTES:
            raise SourceError(
                path, f"{size / 10**9:.1f} GB is over the limit of {MAX_PHOTO_BYTES // 10**9} GB"
            )
        file.seek(0)
        return file.read(size)


@contextmanager
def reported(path: str) -> Iterator[None]:
    """Turn the system's errors about `path` into ones written for the user."""
    try:
        yield
    except OSError as error:
        missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        raise SourceError(path, storage(path).reason(error), missing) from error

"""Lists and opens files on a mounted disk, at any depth and behind any arrangement of links."""

import errno
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO

from deixis.drafts import replacing
from deixis.indexer.sources.listing import MOUNT_POINT, Listing


def absolute(path: str) -> str:
    """Return the absolute path. Links are not resolved, so that hits carry the path that the user knows."""
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111


def reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def stat(path: str) -> tuple[int, int] | None:
    """Return a file's size and stamp, or None for a folder."""
    with _short_path(path) as (name, folder):
        found = os.stat(name, dir_fd=folder)
    return None if S_ISDIR(found.st_mode) else _size_and_stamp(found)


def open_file(path: str) -> BinaryIO:
    with _short_path(path) as (name, folder):
        return open(name, "rb", opener=lambda name, flags: os.open(name, flags, dir_fd=folder))


def create_file(path: str) -> AbstractContextManager[BinaryIO]:
    return replacing(Path(path))


def walk(root: str, wanted: Callable[[str], bool], skip: Sequence[Path]) -> Iterator[Listing]:
    """List each wanted folder once. Linked folders come last, so that a real path wins over a link to it."""
    # A link to a folder above the root is a loop too, and would bring in all of the root's neighbours.
    seen: set[tuple[int, int]] = set()
    for folder in (*skip, *Path(os.path.realpath(root)).parents):
        with suppress(OSError):
            seen.add(_identity(folder.stat()))
    pending = deque([""])
    while pending:
        folder = pending.popleft()
        try:
            listing, real, linked = _list(root, folder, seen)
        except OSError as error:
            yield Listing(folder, unreadable={"": reason(error)})
            continue
        pending.extendleft(filter(wanted, sorted(real, reverse=True)))
        pending.extend(filter(wanted, sorted(linked)))
        yield listing


def _list(root: str, folder: str, seen: set[tuple[int, int]]) -> tuple[Listing, list[str], list[str]]:
    """Return a folder's files, its real subfolders and its linked ones, all empty if it was seen before."""
    listing, real, linked = Listing(folder), [], []
    with _short_path(f"{root}/{folder}.") as (name, parent):
        descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY, dir_fd=parent)
    try:
        device, inode = _identity(os.fstat(descriptor))
        if (device, inode) in seen:
            return listing, real, linked
        seen.add((device, inode))
        # The device's own number is no use later, since it changes from one mount to the next.
        is_mounted = os.stat("..", dir_fd=descriptor).st_dev != device
        listing = Listing(folder, identity=MOUNT_POINT if is_mounted else inode)
        with os.scandir(descriptor) as entries:
            for entry in entries:
                try:
                    found = entry.stat()
                except OSError as error:
                    # A dangling link may lead to a disk that is not mounted. A file that just went is gone.
                    if error.errno != errno.ENOENT:
                        listing.unreadable[entry.name] = reason(error)
                    elif entry.is_symlink():
                        listing.unreadable[entry.name] = "a link to something that is not there"
                    continue
                if S_ISREG(found.st_mode):
                    listing.files[entry.name] = _size_and_stamp(found)
                    if entry.is_symlink():
                        listing.links.add(entry.name)
                elif S_ISDIR(found.st_mode):
                    (linked if entry.is_symlink() else real).append(f"{folder}{entry.name}/")
    finally:
        os.close(descriptor)
    return listing, real, linked


def _size_and_stamp(found: os.stat_result) -> tuple[int, int]:
    # `exiftool -P` turns a photo and keeps both its size and its mtime. No program can keep ctime.
    return found.st_size, (found.st_mtime_ns + found.st_ctime_ns) & (2**63 - 1)


def _identity(found: os.stat_result) -> tuple[int, int]:
    return found.st_dev, found.st_ino


@contextmanager
def _short_path(path: str) -> Iterator[tuple[bytes, int | None]]:
    """Yield a short path and the open folder that it is relative to, since the kernel refuses long paths."""
    rest, folder = os.fsencode(path), None
    try:
        while len(rest) > 1000 and (cut := rest.rfind(b"/", 1, 1000)) > 0:  # macOS stops at 1,024 bytes
            inner = os.open(rest[:cut], getattr(os, "O_PATH", os.O_RDONLY), dir_fd=folder)
            if folder is not None:
                os.close(folder)
            rest, folder = rest[cut:].lstrip(b"/"), inner
        yield rest, folder
    finally:
        if folder is not None:
            os.close(folder)

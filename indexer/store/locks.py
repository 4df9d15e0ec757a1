"""The locks of an index. The system releases each when its holder dies, so none is ever stale.

All are `flock` locks, which belong to an open file. They therefore work between threads, and between
containers whose processes have the same ids.
"""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from deixis.errors import DeixisError
from deixis.indexer.store.layout import COMMIT_LOCK, MUTEX_LOCK, SNAPSHOT_LOCKS, STORE_FILE, WRITER_LOCK
from deixis.indexer.store.permissions import create_file, make_private_folder

_TRY_SHARED, _TRY_EXCLUSIVE = fcntl.LOCK_SH | fcntl.LOCK_NB, fcntl.LOCK_EX | fcntl.LOCK_NB


class BusyError(DeixisError):
    """Another process holds the write lock."""


@contextmanager
def write_lock(folder: Path, new: bool = False) -> Iterator[None]:
    """Hold the right to write to an index. With `new`, first create its folder, private to the owner."""
    with ExitStack() as stack:
        with _reporting(folder):
            if new:
                make_private_folder(folder)
            try:
                stack.enter_context(_locked(create_file(folder / WRITER_LOCK, folder), _TRY_EXCLUSIVE))
            except BlockingIOError:
                raise BusyError(
                    f"another command is writing to the index in {folder}. "
                    "Wait for it to finish; searches work meanwhile."
                ) from None
        yield


def committing(folder: Path) -> AbstractContextManager[None]:
    """Hold the lock that is needed to change or replace the store file, and to join or leave LMDB's table."""
    return _exclusive(folder, COMMIT_LOCK)


@contextmanager
def between_commits(folder: Path) -> Iterator[None]:
    """Keep the writer from changing or replacing the store file. This needs only the right to read."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_locked(folder / COMMIT_LOCK, fcntl.LOCK_SH))
        except OSError as error:
            # The first commit creates the file, and where there are no locks there is no writer either.
            if error.errno not in (errno.ENOENT, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
        yield


def taking_mutex(folder: Path) -> AbstractContextManager[None]:
    """Keep other processes away from LMDB's mutexes. Take no other lock inside this one.

    A mutex knows its owner by thread id. If a thread is killed while it waits for an owner with the same id
    in another container, the kernel would hand the mutex on though its owner is alive.
    """
    return _exclusive(folder, MUTEX_LOCK)


@contextmanager
def reading_snapshot(folder_descriptor: int, commit: int) -> Iterator[bool]:
    """Try to lock a commit's snapshot for reading, and yield whether that worked. It needs no right to write.

    The writer may make one more commit meanwhile, which leaves the snapshot whole, and then waits. The
    folder is given by descriptor, so that the lock is still found after the index has been moved.
    """
    name = SNAPSHOT_LOCKS[commit % 2]
    with ExitStack() as stack:
        try:
            stack.enter_context(_locked(name, _TRY_SHARED, folder_descriptor))
            locked = True
        except BlockingIOError:
            locked = False
        except FileNotFoundError:  # the first commit creates it, and until then the store file stands in
            with suppress(FileNotFoundError):
                stack.enter_context(_locked(STORE_FILE, fcntl.LOCK_SH, folder_descriptor))
            locked = not os.access(name, os.F_OK, dir_fd=folder_descriptor)
        yield locked


@contextmanager
def writing_snapshot(folder: Path, commit: int) -> Iterator[None]:
    """Wait for the readers of the commit before the last, and keep readers off this one until it is whole."""
    with _reporting(folder):
        for name in SNAPSHOT_LOCKS:
            create_file(folder / name, folder)
        with _locked(folder / STORE_FILE, fcntl.LOCK_EX):
            pass  # the reads that began before those files existed have ended
    with _exclusive(folder, SNAPSHOT_LOCKS[commit % 2]):
        yield


@contextmanager
def _exclusive(folder: Path, name: str) -> Iterator[None]:
    with ExitStack() as stack:
        with _reporting(folder):
            stack.enter_context(_locked(create_file(folder / name, folder), fcntl.LOCK_EX))
        yield


@contextmanager
def _reporting(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DeixisError(f"cannot write to {folder}: {error.strerror}") from error


@contextmanager
def _locked(path: Path | str, operation: int, folder_descriptor: int | None = None) -> Iterator[None]:
    flags = os.O_RDONLY if operation & fcntl.LOCK_SH else os.O_RDWR
    descriptor = os.open(path, flags, dir_fd=folder_descriptor)
    try:
        fcntl.flock(descriptor, operation)
        try:
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if a forked child has it open
    finally:
        os.close(descriptor)

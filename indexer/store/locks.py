"""The locks of an index. The system releases each when its holder dies, so none is ever stale."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from deixis.errors import DeixisError
from deixis.indexer.store.layout import COMMIT_LOCK, WRITER_LOCK
from deixis.indexer.store.permissions import create_file, make_private_folder


class BusyError(DeixisError):
    """Another process holds the write lock."""


@contextmanager
def write_lock(folder: Path, new: bool = False) -> Iterator[None]:
    """Hold the right to write to an index. With `new`, first create its folder, private to the owner."""
    with ExitStack() as stack:
        try:
            if new:
                make_private_folder(folder)
            path = create_file(folder / WRITER_LOCK, folder)
            stack.enter_context(_locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise BusyError(
                f"another command is writing to the index in {folder}. "
                "Wait for it to finish; searches work meanwhile."
            ) from None
        except OSError as error:
            raise DeixisError(f"cannot write to {folder}: {error.strerror}") from error
        yield


@contextmanager
def committing(folder: Path) -> Iterator[None]:
    """Hold the lock that the writer needs while it changes or replaces the store file."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_locked(create_file(folder / COMMIT_LOCK, folder), fcntl.LOCK_EX))
        except OSError as error:
            raise DeixisError(f"cannot write to {folder}: {error.strerror}") from error
        yield


@contextmanager
def between_commits(folder: Path) -> Iterator[None]:
    """Keep the writer from changing or replacing the store file. This needs only the right to read."""
    with ExitStack() as stack:
        with suppress(FileNotFoundError):  # the first commit creates it
            stack.enter_context(_locked(folder / COMMIT_LOCK, fcntl.LOCK_SH))
        yield


@contextmanager
def _locked(path: Path, operation: int) -> Iterator[None]:
    with path.open("rb" if operation & fcntl.LOCK_SH else "r+b") as file:
        fcntl.flock(file, operation)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a forked child has the file open

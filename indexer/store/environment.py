"""One LMDB file, shared by the threads of a process, with a map that grows and errors that say what to do."""

import errno
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

import lmdb

from deixis.errors import DeixisError
from deixis.indexer.store.layout import TABLES, Table
from deixis.indexer.store.locks import between_commits, committing
from deixis.indexer.store.permissions import create_file
from deixis.indexer.store.readahead import BulkReader
from deixis.indexer.store.transaction import Transaction

T = TypeVar("T")

# The map is kept only this far ahead of the file, since a huge one fails under `ulimit -v`.
HEADROOM = 256 << 20
_READERS = 1024
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


class DamagedError(DeixisError):
    def __init__(self, folder: Path, cause: object) -> None:
        super().__init__(
            f"the index in {folder} is damaged: {cause}. "
            "Copy it again or restore a backup; failing that, delete it and index the photos again."
        )


class Environment:
    """An open LMDB file. LMDB allows a process only one for each file, so get it through `Database`.

    LMDB protects a reader's snapshot by noting it in the lock file. Where that cannot be written, or with
    `use_lock_file` off, the store is opened for reading, and each read makes the writer's commits wait.
    A `draft` is a new, empty file that nobody else uses, and takes no locks.
    """

    def __init__(self, path: Path, *, draft: bool = False, use_lock_file: bool = True) -> None:
        self.path, self.identity, self._draft = path, identity(path), draft
        self._condition = threading.Condition()
        self._users = 0
        self._exclusive = False
        self._tables: dict[Table, Any] = {}
        if not draft and not path.stat().st_size:
            raise DamagedError(path.parent, f"{path.name} is empty")
        with self._translate_errors(), path.open("rb") as file:
            registered = not draft and use_lock_file and _reserve_lock_file(path)
            self._delays_commits = not draft and not registered
            self._env = lmdb.open(
                # Given the name, py-lmdb would claim the inode of the lock file that it does not use.
                f"/dev/fd/{file.fileno()}" if self._delays_commits else os.fsencode(path),
                subdir=False,
                readonly=self._delays_commits or not os.access(path, os.W_OK),
                lock=registered,
                map_size=HEADROOM + path.stat().st_size,
                max_dbs=len(TABLES),
                max_readers=_READERS,
                readahead=False,  # a search reads scattered records; see `readahead` for the other jobs
                lib_version=0,
            )
            try:
                self._refuse_truncated()
                self._open_tables(create=draft)
            except BaseException:
                self.close()
                raise

    def _refuse_truncated(self) -> None:
        # Touching a mapped page past the end of the file would kill the process with SIGBUS.
        needed, size = self._used_bytes(), self.path.stat().st_size
        if size < needed:
            cause = f"{self.path.name} has {size:,} of its {needed:,} bytes, as after an unfinished copy"
            raise DamagedError(self.path.parent, cause)

    def _open_tables(self, create: bool) -> None:
        self._tables_as_of = self.last_commit()
        for table in TABLES:
            try:
                self._tables[table] = self._retried(
                    lambda t=table: self._env.open_db(t.encode(), create=create), exclusive=True
                )
            except lmdb.NotFoundError:
                if table == "meta":  # any other reads as empty until a writer creates it
                    raise

    def _used_bytes(self) -> int:
        return (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]

    def close(self) -> None:
        self._env.close()

    def last_commit(self) -> int:
        """Return the number of the file's latest transaction."""
        return self._retried(lambda: self._env.info()["last_txnid"])

    def read(self, job: Callable[[Transaction], T]) -> T:
        """Run a job on one snapshot. Jobs must not nest, since the map can grow only between them."""
        with self._reading():
            return self._transact(job, write=False)

    def read_in_bulk(self, job: Callable[[BulkReader], T]) -> T:
        """Run a job that reads many large values, as `read` does."""

        def attempt() -> T:
            with self._env.begin(buffers=True) as transaction:
                return job(BulkReader(transaction, self._tables))

        with self._reading():
            return self._retried(attempt)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with (
            self._translate_errors(),
            between_commits(self.path.parent) if self._delays_commits else nullcontext(),
        ):
            if len(self._tables) < len(TABLES) and self.last_commit() != self._tables_as_of:
                self._open_tables(create=False)
            yield

    def write(self, job: Callable[[Transaction], T]) -> T:
        """Run a job as one durable transaction. It starts again if the map was too small."""

        def cover_last_page() -> None:
            # LMDB does not write last pages that were freed at once, and the file would pass for truncated.
            if self.path.stat().st_size < self._used_bytes():
                os.truncate(self.path, self._used_bytes())

        with self._translate_errors(), nullcontext() if self._draft else committing(self.path.parent):
            # A reader that was killed would keep every old page alive, and bloat the file.
            self._retried(self._env.reader_check)
            if len(self._tables) < len(TABLES):
                self._open_tables(create=True)
            result = self._transact(job, write=True)
            self._retried(cover_last_page)
        return result

    def _transact(self, job: Callable[[Transaction], T], write: bool) -> T:
        def attempt() -> T:
            with self._env.begin(write=write) as transaction:
                return job(Transaction(transaction, self._tables))

        return self._retried(attempt)

    def _retried(self, attempt: Callable[[], T], exclusive: bool = False) -> T:
        """Make an attempt, and repeat it with a larger map for as long as the map is too small."""
        while True:
            with self._using(exclusive):
                size = self._env.info()["map_size"]
                with suppress(lmdb.MapFullError, lmdb.MapResizedError):
                    return attempt()
            with self._using(exclusive=True):
                if self._env.info()["map_size"] == size:  # else another thread has grown it
                    wanted = max(size, self.path.stat().st_size) * 5 // 4 + HEADROOM
                    self._env.set_mapsize(wanted >> 20 << 20)

    @contextmanager
    def _using(self, exclusive: bool) -> Iterator[None]:
        """Register a user of the file. Growing the map or opening a table must be `exclusive`."""
        with self._condition:
            self._condition.wait_for(lambda: not self._exclusive)
            self._exclusive = exclusive
            self._users += 1
        try:
            if exclusive:
                with self._condition:
                    self._condition.wait_for(lambda: self._users == 1)
            yield
        finally:
            with self._condition:
                self._users -= 1
                self._exclusive &= not exclusive
                self._condition.notify_all()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        folder = self.path.parent
        try:
            yield
        except (
            lmdb.CorruptedError,
            lmdb.InvalidError,
            lmdb.NotFoundError,
            lmdb.PageNotFoundError,
            lmdb.VersionMismatchError,
        ) as error:
            raise DamagedError(folder, error) from error
        except lmdb.Error as error:
            # LMDB reports a write that was cut short as an input/output error.
            if any(os.strerror(code) in str(error) for code in _DISK_FULL):
                raise DeixisError(
                    f"cannot write to {folder}: the disk is full, or failing ({error}). "
                    "What was committed is safe: free some space and run the command again."
                ) from error
            raise DeixisError(f"cannot use the index in {folder}: {error}") from error


def identity(path: Path) -> tuple[int, int]:
    """Return the device and inode of a file, which tell it from one that later takes its name."""
    found = path.stat()
    return found.st_dev, found.st_ino


def _reserve_lock_file(path: Path) -> bool:
    """Allocate LMDB's lock file, and return whether it can be written.

    LMDB would map it as a sparse file, which on a full disk kills the process with SIGBUS.
    """
    lock_file = Path(f"{path}-lock")
    try:
        if os.access(path, os.W_OK):
            create_file(lock_file, path.parent)
        with lock_file.open("r+b") as lock:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(lock.fileno(), 0, 64 * (_READERS + 2))
    except OSError as error:
        if error.errno in _DISK_FULL:
            raise lmdb.Error(str(error.strerror)) from error
        return os.access(lock_file, os.W_OK)
    return True

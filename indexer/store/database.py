"""One LMDB file, shared by the threads of a process, with a map that grows and errors that say what to do."""

import errno
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import lmdb

from deixis.errors import DeixisError
from deixis.indexer.store.layout import TABLES, Table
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


class Database:
    """Get one from `open`: LMDB allows a process one handle on a file. It closes with its last user."""

    _shared: ClassVar[WeakValueDictionary[tuple[int, int], "Database"]] = WeakValueDictionary()
    _opening = threading.Lock()

    @classmethod
    def open(cls, path: Path) -> "Database":
        found = path.stat()
        with cls._opening:
            database = cls._shared.get((found.st_dev, found.st_ino))
            if database is None:
                database = cls._shared[found.st_dev, found.st_ino] = cls(path)
            return database

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self._turn = threading.Condition()
        self._users = 0
        self._growing = False
        self._tables: dict[Table, Any] = {}
        if not create and not path.stat().st_size:
            raise DamagedError(path.parent, f"{path.name} is empty")
        with self._explained():
            _reserve_lock_file(path)
            self._env = lmdb.open(
                os.fsencode(path),
                subdir=False,
                readonly=not create and not os.access(path, os.W_OK),
                map_size=HEADROOM + (0 if create else path.stat().st_size),
                max_dbs=len(TABLES),
                max_readers=_READERS,
                readahead=False,  # a search reads scattered records
                lib_version=0,
            )
            try:
                self._refuse_truncated()
                self._open_tables(create)
            except BaseException:
                self.close()
                raise

    def _refuse_truncated(self) -> None:
        # Touching a mapped page past the end of the file would kill the process with SIGBUS.
        needed, size = self._used(), self.path.stat().st_size
        if size < needed:
            cause = f"{self.path.name} has {size:,} of its {needed:,} bytes, as after an unfinished copy"
            raise DamagedError(self.path.parent, cause)

    def _open_tables(self, create: bool) -> None:
        for table in TABLES:
            try:
                self._tables[table] = self._retried(
                    lambda t=table: self._env.open_db(t.encode(), create=create)
                )
            except lmdb.NotFoundError:
                # Every format has `meta`, and through it a newer one is refused with a better message.
                if table == "meta":
                    raise

    def _used(self) -> int:
        return (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]

    def close(self) -> None:
        self._env.close()

    def generation(self) -> int:
        return self._retried(lambda: self._env.info()["last_txnid"])

    def read(self, job: Callable[[Transaction], T]) -> T:
        """Run a job on one snapshot. Jobs must not nest, since the map can grow only between them."""
        return self._transact(job, write=False)

    def write(self, job: Callable[[Transaction], T]) -> T:
        """Run a job as one durable transaction. It starts again if the map was too small."""

        def cover_last_page() -> None:
            # LMDB does not write last pages that were freed at once, and the file would pass for truncated.
            if self.path.stat().st_size < self._used():
                os.truncate(self.path, self._used())

        with self._explained():
            # A reader that was killed would keep every old page alive, and bloat the file.
            self._retried(self._env.reader_check)
            result = self._transact(job, write=True)
            self._retried(cover_last_page)
        return result

    def copy(self, destination: Path) -> None:
        """Write a snapshot to a new file."""
        with self._explained(destination.parent), destination.open("xb") as file:
            self._retried(lambda: self._env.copyfd(file.fileno(), compact=True))

    def _transact(self, job: Callable[[Transaction], T], write: bool) -> T:
        def attempt() -> T:
            with self._env.begin(write=write) as transaction:
                return job(Transaction(transaction, self._tables))

        with self._explained():
            return self._retried(attempt)

    def _retried(self, attempt: Callable[[], T]) -> T:
        while True:
            with self._turn:
                self._turn.wait_for(lambda: not self._growing)
                self._users += 1
            try:
                size = self._env.info()["map_size"]
                try:
                    return attempt()
                except (lmdb.MapFullError, lmdb.MapResizedError):
                    pass
            finally:
                with self._turn:
                    self._users -= 1
                    self._turn.notify_all()
            self._grow(max(size, self.path.stat().st_size) * 5 // 4 + HEADROOM)

    def _grow(self, size: int) -> None:
        """Mapping the file again invalidates open transactions, so wait until there are none."""
        with self._turn:
            if self._growing:
                return
            self._growing = True
            try:
                self._turn.wait_for(lambda: not self._users)
                self._env.set_mapsize(size >> 20 << 20)
            finally:
                self._growing = False
                self._turn.notify_all()

    @contextmanager
    def _explained(self, folder: Path | None = None) -> Iterator[None]:
        folder = folder or self.path.parent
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


def _reserve_lock_file(path: Path) -> None:
    """LMDB maps its table of readers from a sparse file, which on a full disk would kill with SIGBUS."""
    try:
        with Path(f"{path}-lock").open("ab") as lock:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(lock.fileno(), 0, 64 * (_READERS + 2))
    except OSError as error:
        if error.errno in _DISK_FULL:  # anything else, such as a read-only disk, is LMDB's to judge
            raise lmdb.Error(str(error.strerror)) from error

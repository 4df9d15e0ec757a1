"""One LMDB file, shared by threads and processes, with a map that grows and errors that say what to do.

LMDB knows a reader by its process id, which containers share: while one process is in its table of readers,
another with that id cannot even open the file. So no process stays in the table.

- A read opens the file without the table, and takes a snapshot lock (see `locks`). LMDB never overwrites the
  last two commits, and the lock makes the writer wait before it would go further.
- A long read joins the table, so that the writer need not wait. If it cannot, it is read like any other.
- The writer joins the table for each commit, to spare what long reads use. It waits for one that has its id.

Those in the table thus have distinct ids, each held as a lock on one byte of the table's file. That makes it
safe for LMDB to clear slots by id, as it does on closing and in `reader_check`, which tests those locks.
"""

import errno
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import lmdb

from deixis.errors import DeixisError
from deixis.indexer.store import locks, reader_table
from deixis.indexer.store.disks import shared_type
from deixis.indexer.store.layout import TABLES, Table
from deixis.indexer.store.readahead import BulkReader
from deixis.indexer.store.thread_lock import SharedLock
from deixis.indexer.store.transaction import Transaction

# The map is kept only this far ahead of the file, since a huge one fails under `ulimit -v`.
HEADROOM = 256 << 20
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


class DamagedError(DeixisError):
    def __init__(self, folder: Path, cause: object) -> None:
        super().__init__(
            f"the index in {folder} is damaged: {cause}. "
            "Copy it again or restore a backup; failing that, delete it and index the photos again."
        )


class Environment:
    """An open LMDB file. LMDB allows a process only one for each file, so get it through `Database`.

    Open it between commits. A `draft` is a new, empty file that nobody else uses, and takes no locks.
    """

    def __init__(self, path: Path, *, draft: bool = False) -> None:
        self.path, self._folder, self._draft = path, path.parent, draft
        descriptors = ExitStack()
        self._close_descriptors = weakref.finalize(self, descriptors.close)
        # These still lead to this file and its locks after a rename or a replacement.
        self._descriptor = os.open(path, os.O_RDONLY)
        descriptors.callback(os.close, self._descriptor)
        self._folder_descriptor = os.open(self._folder, getattr(os, "O_PATH", os.O_RDONLY))
        descriptors.callback(os.close, self._folder_descriptor)
        self.identity = identity(self._descriptor)
        self._shared_disk = not draft and shared_type(self._folder) is not None
        self._use = SharedLock()  # exclusive to reopen the file, grow the map or open a table
        self._writing = threading.Lock()
        self._table_users = 0  # the commits and long reads of this process; changed under the commit lock
        if not draft and not self._size():
            raise DamagedError(self._folder, f"{path.name} is empty")
        with self._translate_errors():
            self._connect(in_table=False)

    def close(self) -> None:
        self._env.close()
        self._close_descriptors()

    def last_commit(self) -> int:
        """Return the number of the file's latest transaction."""
        return self._retried(self._last_commit)

    def read[T](self, job: Callable[[Transaction], T]) -> T:
        """Run a job on one snapshot. Jobs must not nest, since the map can grow only between them."""
        return self._read(lambda snapshot: job(Transaction(snapshot, self._tables)), buffers=False)

    def read_in_bulk[T](self, job: Callable[[BulkReader], T]) -> T:
        """Run a job that reads many large values, as `read` does."""
        return self._read(lambda snapshot: job(BulkReader(snapshot, self._tables)), buffers=True)

    @contextmanager
    def long_reads(self) -> Iterator[None]:
        """Let the writer go on however long this process's reads take, if it can join the table."""
        joined = False
        if not self._shared_disk and os.access(self.path, os.W_OK):
            with suppress(DeixisError, OSError, lmdb.Error), locks.committing(self._folder):
                joined = self._join_table()
        try:
            yield
        finally:
            if joined:
                # If the folder has been moved or deleted, no writer can reach it by this name.
                with self._translate_errors(), ExitStack() as stack:
                    with suppress(DeixisError):
                        stack.enter_context(locks.committing(self._folder))
                    self._leave_table()

    def write[T](self, job: Callable[[Transaction], T]) -> T:
        """Run a job as one durable transaction. It starts again if the map was too small."""
        with self._translate_errors(), self._writing:
            if self._draft:
                return self._commit(job)
            while True:
                with ExitStack() as snapshot_lock:
                    snapshot_lock.enter_context(locks.writing_snapshot(self._folder, self.last_commit() + 1))
                    with locks.committing(self._folder):
                        if self._join_table():
                            try:
                                return self._commit(job)
                            finally:
                                snapshot_lock.close()
                                self._leave_table()
                time.sleep(0.1)  # a long read in another container has this process's id

    def _commit[T](self, job: Callable[[Transaction], T]) -> T:
        def attempt() -> T:
            with self._taking_mutex():
                self._env.reader_check()  # a reader that was killed would keep every old page alive
                transaction = self._env.begin(write=True)
            with transaction:
                tables = self._tables.copy()
                for name in missing:
                    tables[name] = self._env.open_db(name.encode(), transaction)
                result = job(Transaction(transaction, tables))
            self._tables = tables
            # LMDB does not write last pages that were freed at once, and the file would pass for truncated.
            if self._size() < self._used_bytes():
                os.truncate(self.path, self._used_bytes())
            return result

        missing: list[Table] = [name for name in TABLES if name not in self._tables]
        return self._retried(attempt, exclusive=bool(missing))

    def _read[T](self, job: Callable[[Any], T], buffers: bool) -> T:
        def attempt() -> T:
            with self._snapshot(buffers) as snapshot:
                return job(snapshot)

        with self._translate_errors():
            if len(self._tables) < len(TABLES) and self.last_commit() != self._tables_as_of:
                with locks.between_commits(self._folder):
                    self._retried(self._open_tables, exclusive=True)
            return self._retried(attempt)

    @contextmanager
    def _snapshot(self, buffers: bool) -> Iterator[Any]:
        """Yield a transaction on the latest commit, whose pages no writer of this machine will overwrite."""
        if self._in_table or self._draft:
            with self._taking_mutex():
                snapshot = self._env.begin(buffers=buffers)
            with snapshot:
                yield snapshot
            return
        if self._shared_disk:
            with self._env.begin(buffers=buffers) as snapshot:
                try:
                    yield snapshot
                finally:
                    self._refuse_outdated(snapshot.id())
            return
        while True:
            commit = self._last_commit()
            with locks.reading_snapshot(self._folder_descriptor, commit) as locked:
                if locked:
                    with self._env.begin(buffers=buffers) as snapshot:
                        if snapshot.id() == commit:
                            yield snapshot
                            return
            time.sleep(0.001)  # a commit is just ending

    def _refuse_outdated(self, commit: int) -> None:
        """Raise if a writer on another machine, which no lock stops, may have overwritten a snapshot."""
        with suppress(OSError), self.path.open("rb"):
            pass  # opening a file makes a network file system check its cached pages
        if self._last_commit() > commit + 1:
            raise DeixisError(
                f"the index in {self._folder} was changed while it was being read over the network. "
                "Run `deixis backup` on the machine that writes it, and use that copy."
            )

    def _join_table(self) -> bool:
        """Join LMDB's table of readers, or return False if another process with this one's id is in it."""
        if identity(self.path) != self.identity:
            raise DeixisError(f"the index in {self._folder} has been replaced. Run the command again.")
        if not self._table_users:
            try:
                reader_table.prepare(self._folder)
                self._reconnect(in_table=True)
            except OSError as error:
                raise lmdb.Error(str(error.strerror)) from error
            except lmdb.LockError:
                return False
        self._table_users += 1
        return True

    def _leave_table(self) -> None:
        self._table_users -= 1
        if not self._table_users:
            self._reconnect(in_table=False)

    def _reconnect(self, in_table: bool) -> None:
        with self._use.held(exclusive=True):
            try:
                self._env.close()
                self._connect(in_table)
            except BaseException:
                self._env.close()
                self._connect(in_table=False)
                raise

    def _connect(self, in_table: bool) -> None:
        self._in_table = in_table
        writable = in_table or self._draft
        with self._taking_mutex():
            self._env = lmdb.open(
                # Given the name, py-lmdb would claim the inode of the lock file that it does not use.
                os.fsencode(self.path) if writable else f"/dev/fd/{self._descriptor}",
                subdir=False,
                readonly=not writable,
                lock=in_table,
                map_size=HEADROOM + self._size(),
                max_dbs=len(TABLES),
                max_readers=reader_table.MAX_READERS,
                max_spare_txns=0,
                readahead=False,  # a search reads scattered records; see `readahead` for the other jobs
                lib_version=0,
            )
        try:
            self._refuse_truncated()
            self._open_tables()
        except BaseException:
            self._env.close()
            raise

    def _refuse_truncated(self) -> None:
        # Touching a mapped page past the end of the file would kill the process with SIGBUS.
        needed, size = self._used_bytes(), self._size()
        if size < needed:
            cause = f"{self.path.name} has {size:,} of its {needed:,} bytes, as after an unfinished copy"
            raise DamagedError(self._folder, cause)

    def _open_tables(self) -> None:
        tables: dict[Table, Any] = {}
        with self._taking_mutex():
            for table in TABLES:
                try:
                    tables[table] = self._env.open_db(table.encode(), create=self._draft)
                except lmdb.NotFoundError:
                    if table == "meta":  # any other reads as empty until a writer creates it
                        raise
        self._tables, self._tables_as_of = tables, self._last_commit()

    def _taking_mutex(self) -> AbstractContextManager[None]:
        return locks.taking_mutex(self._folder) if self._in_table else nullcontext()

    def _last_commit(self) -> int:
        return self._env.info()["last_txnid"]

    def _size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def _used_bytes(self) -> int:
        return (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]

    def _retried[T](self, attempt: Callable[[], T], exclusive: bool = False) -> T:
        """Make an attempt, and repeat it with a larger map for as long as the map is too small."""
        while True:
            with self._use.held(exclusive):
                size = self._env.info()["map_size"]
                with suppress(lmdb.MapFullError, lmdb.MapResizedError):
                    return attempt()
            with self._use.held(exclusive=True):
                if self._env.info()["map_size"] == size:  # else another thread has grown it
                    wanted = max(size, self._size()) * 5 // 4 + HEADROOM
                    self._env.set_mapsize(wanted >> 20 << 20)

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


def identity(file: Path | int) -> tuple[int, int]:
    """Return the device and inode of a path or an open file, which tell it from one that takes its name."""
    found = os.stat(file)  # noqa: PTH116
    return found.st_dev, found.st_ino

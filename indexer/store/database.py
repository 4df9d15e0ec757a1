"""The store file of an index: opening it, copying it, and replacing it under its readers."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from weakref import WeakValueDictionary

from deixis.drafts import sync_folder
from deixis.errors import DeixisError
from deixis.indexer.store.environment import Environment, identity
from deixis.indexer.store.layout import DRAFT_FILE, DRAFT_LOCK, REMNANTS, STORE_FILE, TABLES
from deixis.indexer.store.locks import between_commits, committing
from deixis.indexer.store.permissions import create_file
from deixis.indexer.store.readahead import BulkReader
from deixis.indexer.store.reader_table import finish_replacement
from deixis.indexer.store.transaction import Transaction

_COPY_BATCH = 8000  # entries a transaction, which bounds a copy's memory

_environments: WeakValueDictionary[tuple[int, int], Environment] = WeakValueDictionary()
_opening = threading.RLock()


class Database:
    """Runs transactions on an index's store from any thread, each on the store file that is then in place."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / STORE_FILE
        self._environment = _open(folder)
        self._earlier_commits = 0  # in the files that this one has replaced

    def generation(self) -> int:
        """Return a number that rises with each commit."""
        with _opening:
            last_commit = self._current().last_commit()
            return self._earlier_commits + last_commit

    def read[T](self, job: Callable[[Transaction], T]) -> T:
        """Run a job on one snapshot. Jobs must not nest."""
        return self._current().read(job)

    def read_in_bulk[T](self, job: Callable[[BulkReader], T]) -> T:
        """Run a job that reads many records on one snapshot."""
        return self._current().read_in_bulk(job)

    def long_reads(self) -> AbstractContextManager[None]:
        """Return a block for reads that take many seconds, which would otherwise hold up the writer."""
        return self._current().long_reads()

    def write[T](self, job: Callable[[Transaction], T]) -> T:
        """Run a job as one durable transaction, under the write lock. The job may be started again."""
        return self._current().write(job)

    def copy_to(self, draft: Environment, progress: Callable[[int, int], object] | None = None) -> None:
        """Copy one snapshot entry by entry. LMDB's own copy takes whole pages, with deleted data in them."""

        def copy(tables: Transaction) -> None:
            done, total = 0, sum(map(tables.count, TABLES))
            for table in TABLES:
                items = tables.items(table)
                while batch := list(islice(items, _COPY_BATCH)):
                    draft.write(lambda copied, table=table, batch=batch: copied.append(table, batch))
                    done += len(batch)
                    if progress:
                        progress(done, total)

        with self.long_reads():
            self.read(copy)
        draft.write(lambda tables: tables.set_meta(REMNANTS, False))

    def _current(self) -> Environment:
        # If the index was moved or deleted, the file that is open still answers.
        with suppress(OSError):
            if identity(self._path) != self._environment.identity:
                self._follow_replacement()
        return self._environment

    def _follow_replacement(self) -> None:
        with _opening:
            old, new = self._environment, _open(self._path.parent)
            if new is old:
                return
            if len({one.read(lambda tables: tables.meta("id")) for one in (old, new)}) > 1:
                raise DeixisError(
                    f"the index in {self._path.parent} has been replaced by another. Run the command again."
                )
            self._earlier_commits += old.last_commit()
            self._environment = new


@contextmanager
def drafting(folder: Path) -> Iterator[Environment]:
    """Yield an empty store, which replaces the folder's if the block succeeds. This needs the write lock.

    A kill at any moment leaves the old store or the new one, whole.
    """
    try:
        discard_draft(folder)
        with committing(folder):
            finish_replacement(folder)  # or the lock file of an earlier draft would pass for this one's
        with closing(Environment(create_file(folder / DRAFT_FILE, folder), draft=True)) as draft:
            yield draft
        with committing(folder):
            create_file(folder / DRAFT_LOCK, folder)
            (folder / DRAFT_FILE).replace(folder / STORE_FILE)
            finish_replacement(folder)
        sync_folder(folder)
    except OSError as error:
        raise DeixisError(f"cannot write to {folder}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            discard_draft(folder)


def discard_draft(folder: Path) -> None:
    """Delete a draft that never took the store's place. This needs the write lock."""
    if (folder / DRAFT_FILE).exists():
        (folder / DRAFT_LOCK).unlink(missing_ok=True)  # first, since alone it would be put in place
        (folder / DRAFT_FILE).unlink()


def _open(folder: Path) -> Environment:
    """Return this process's one environment for the folder's store. It closes with its last user."""
    path = folder / STORE_FILE
    with _opening:
        if environment := _environments.get(identity(path)):
            return environment
        with between_commits(folder):
            environment = Environment(path)
        _environments[environment.identity] = environment
        return environment

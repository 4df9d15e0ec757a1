"""Creates and changes an index. Each commit is atomic and on disk when it returns, so any crash is safe."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from deixis.errors import DeixisError
from deixis.indexer.store.database import discard_draft, drafting
from deixis.indexer.store.disks import require_local
from deixis.indexer.store.edit import Edit, FileResult, SpanResult
from deixis.indexer.store.layout import (
    COMMIT_LOCK,
    DRAFT_FILE,
    DRAFT_LOCK,
    FORMAT,
    MUTEX_LOCK,
    REMNANTS,
    SNAPSHOT_LOCKS,
    STORE_FILE,
    STORE_LOCK,
    WRITER_LOCK,
)
from deixis.indexer.store.locks import write_lock
from deixis.indexer.store.migration import migrate
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.models.backbone.checkpoints import Backbones

BATCH = 2000  # changes a transaction: bounds the dirty pages that LMDB holds in memory

_LOCKS = (STORE_LOCK, COMMIT_LOCK, WRITER_LOCK, MUTEX_LOCK, *SNAPSHOT_LOCKS)
# What a folder may hold and still count as empty: a creation that was cut short, and what systems leave.
_HARMLESS = {*_LOCKS, DRAFT_FILE, DRAFT_LOCK, "lost+found", ".DS_Store"}


def exists(folder: Path) -> bool:
    return os.path.exists(folder / STORE_FILE)  # noqa: PTH110 (Path.exists raises where access is denied)


def require_unused(folder: Path) -> None:
    """Refuse a folder that holds anything, so that an index is never mixed with other files."""
    if "s3:" in map(str.lower, folder.parts):  # what a path makes of s3://
        raise DeixisError("an index or its backup cannot be in s3://. Choose a folder on a local disk.")
    try:
        others = sorted({path.name for path in folder.iterdir()} - _HARMLESS)
    except FileNotFoundError:
        return
    except OSError as error:
        raise DeixisError(f"cannot put an index in {folder}: {error.strerror}") from error
    if others:
        raise DeixisError(
            f"cannot put an index in {folder}: it holds other things, such as {others[0]!r}. "
            "Choose a new or empty folder."
        )


class Writer:
    """The one writer of an index. Read through `store`."""

    @classmethod
    @contextmanager
    def open(
        cls,
        folder: str | os.PathLike[str],
        backbones: Backbones | None = None,
        heads_version: str = "",
        *,
        any_disk: bool = False,
    ) -> Iterator["Writer"]:
        """Take the write lock. Given backbones, create the index if need be, or refuse one made with others.

        A new index that is still empty when the block fails is removed again. `any_disk` allows a network
        file system, for a copy that no other process knows of yet.
        """
        folder = Path(folder).absolute()
        if backbones is None or exists(folder):
            Store.open(folder)
        else:
            require_unused(folder)
        if not any_disk:
            require_local(folder, exists(folder))
        with write_lock(folder, new=not exists(folder)):
            new = not exists(folder)
            discard_draft(folder)
            if new and backbones is not None:
                _create(folder, backbones, heads_version)
            store = Store.open(folder)
            if backbones is not None:
                store.require(backbones)
            migrate(store)
            try:
                yield cls(store)
            except BaseException:
                if new and not store.database.read(
                    lambda tables: tables.count("files") + tables.count("spans")
                ):
                    for name in (STORE_FILE, *_LOCKS):
                        (folder / name).unlink(missing_ok=True)
                    with suppress(OSError):
                        folder.rmdir()
                raise

    def __init__(self, store: Store) -> None:
        self.store = store

    def edit[T](self, changes: Iterable[T], apply: Callable[[Edit, T], object]) -> None:
        """Apply each change, in as many transactions as it takes to keep memory flat."""

        def job(tables: Transaction) -> None:
            edit = Edit(tables)
            for change in batch:
                apply(edit, change)
            edit.finish()

        remaining = iter(changes)
        while batch := list(islice(remaining, BATCH)):
            self.store.database.write(job)

    def commit(self, entries: Iterable[FileResult | SpanResult]) -> None:
        self.edit(
            entries, lambda edit, one: edit.put(one) if isinstance(one, FileResult) else edit.put_span(one)
        )

    def set_meta(self, name: str, value: object) -> None:
        self.store.database.write(lambda tables: tables.set_meta(name, value))


def _create(folder: Path, backbones: Backbones, heads_version: str) -> None:
    """Create an empty store, which appears whole or not at all."""
    meta = {
        "format": FORMAT,
        "id": uuid.uuid4().hex,
        "backbones": backbones.to_json(),
        "heads": heads_version,
        "next_number": 0,
        "next_folder": 0,
        "live": 0,
        REMNANTS: False,
        "rate": None,  # photos a second in the last run that was large enough to time
    }
    with drafting(folder) as draft:
        draft.write(lambda tables: [tables.set_meta(name, value) for name, value in meta.items()])
